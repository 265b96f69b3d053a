"""From evidence to a ranked, filtered and explained list."""
