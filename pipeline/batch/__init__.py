"""What the batch jobs share: scoring blocks of rows, and writing the answers."""
