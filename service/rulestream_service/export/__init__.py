"""Writing a list for every user or item to a file."""
