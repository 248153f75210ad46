"""What REST and gRPC share: the loaded versions, the one path to them, the token, the metrics and the access log."""
