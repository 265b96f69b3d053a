"""Users' files in, one stream of events in time order out."""
