"""How a task reads prepared data: its targets, and the tables of each view. NumPy and SciPy only."""
