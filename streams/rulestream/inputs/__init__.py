"""Other systems' records as events: the same for topics, HTTP and files."""
