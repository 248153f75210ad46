"""Layers and tensor operations that the models share."""
