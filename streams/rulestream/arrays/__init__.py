"""Compiled functions and flat arrays. Nothing here knows of recommending."""
