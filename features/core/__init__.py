"""What every folder needs. Nothing here imports Beam or TensorFlow."""
