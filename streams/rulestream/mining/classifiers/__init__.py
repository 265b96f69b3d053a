"""Associative classifiers: CBA, CMAR, CPAR and MCAR. `fitting.fit` is the way in."""
