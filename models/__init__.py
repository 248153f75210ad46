"""The mathematics: shared layers, the models, the tasks and their metrics."""
