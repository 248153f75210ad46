"""What a run leaves in its folder, and the figures computed from it."""
