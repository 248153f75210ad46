"""What the data is: readers, datasets, the Beam transforms and the prepared-data format."""
