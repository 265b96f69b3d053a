"""`peek`: what would become of a few records."""
