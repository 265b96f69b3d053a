"""Workers on a real broker, under load and through faults. `python -m tests.chaos` is the long form."""
