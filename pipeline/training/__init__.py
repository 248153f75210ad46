"""The training loop and what surrounds it: batches, devices, checkpoints and warm starts."""
