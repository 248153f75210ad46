"""The items as they are served: what describes them, which may be listed, and which meet a condition."""
