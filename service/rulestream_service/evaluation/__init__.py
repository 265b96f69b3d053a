"""Predict-then-learn quality on a history, beside simple baselines."""
