"""What one request may ask of the server, on top of the limits in `features.core.limits`."""

MAX_BODY_BYTES = 4 << 20  # as sent, and once inflated
MAX_BODY_SECONDS = 30
MAX_STALL_SECONDS = 30  # to read a reply and send the next headers
MAX_PAIRS = 10_000  # rows, where each answer is a single score
MAX_LIST_ROWS = 256  # rows, where each answer is a list
MAX_WORK = 100_000  # rows × (k + the widths of the lists sent)
MAX_CELLS = 1_000_000  # entries of a gRPC request's tensors, padding included
MAX_WAITING = 1024  # requests queued for one signature
