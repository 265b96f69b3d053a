"""Rulestream: a streaming recommender built on association rules."""
