"""What the reports of `compare` and `backtest` share: the page around them, and the style of their plots."""
