"""What `pipeline.predict` and `pipeline.recommend` share: scoring blocks of rows, and writing the answers."""
