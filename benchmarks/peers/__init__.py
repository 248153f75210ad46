"""Other libraries, run by their own Python. Each script prints its figures as a last line of JSON."""
