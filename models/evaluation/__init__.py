"""Asks a trained model and the baselines about held-out rows, for each task."""
