"""Dense layers that hold their weights from the start, so a model is whole before its first batch."""

from models.framework import keras


def dense(
    inputs: int, outputs: int, activation: str | None = None, bias: bool = True, scale: float = 1.0
) -> keras.layers.Dense:
    """`scale` multiplies the initial variance. A small one lets a network start out as its base."""
    initializer = keras.initializers.VarianceScaling(scale, "fan_avg", "uniform")
    layer = keras.layers.Dense(outputs, activation, bias, initializer)
    layer.build((None, inputs))
    return layer
