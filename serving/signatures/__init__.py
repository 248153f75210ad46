"""The exported signatures, in core TensorFlow ops."""
