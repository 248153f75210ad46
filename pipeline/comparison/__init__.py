"""The parts of `pipeline.compare`: what to train, training it, the statistics, and the report."""
