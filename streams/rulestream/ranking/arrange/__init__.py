"""What happens to a list between scoring and writing. `steps.py` has the order."""
