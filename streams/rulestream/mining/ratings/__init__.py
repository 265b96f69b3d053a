"""The ratings matrix, and the methods that search it for one user."""
