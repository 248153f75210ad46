"""Scores and lists from a trained model, for each task. Evaluation and the exported signatures both use these."""
