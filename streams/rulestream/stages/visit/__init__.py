"""Visit: each visitor's state, their answers, and what Count is told of them."""
