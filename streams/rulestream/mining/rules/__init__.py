"""Rules between two items: what an event adds to their counts, and the counts themselves."""
