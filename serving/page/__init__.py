"""The explanation page. It calls the REST API like any client; its own routes add ids, names and the model's facts."""
