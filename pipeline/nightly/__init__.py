"""What `pipeline.retrain` is made of: the job file, the folder, and the record of a night."""
