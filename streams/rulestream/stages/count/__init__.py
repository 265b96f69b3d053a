"""Count: each item's support counts and catalogue entry."""
