"""What items are: the terms in their attributes, an index of those, and what the traffic says of them."""
