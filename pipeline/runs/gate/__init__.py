"""The publishing gate: whether new data, and a model trained on it, may displace the served version."""
