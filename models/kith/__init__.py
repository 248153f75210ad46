"""Our own model: a small network over statistics and linear filters that leave the target out."""
