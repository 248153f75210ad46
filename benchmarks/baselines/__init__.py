"""What one would build in place of Kith, on the same rows and judged by the same code."""
