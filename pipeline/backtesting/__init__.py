"""What `pipeline.backtest` is made of: the windows, their results, and the report."""
