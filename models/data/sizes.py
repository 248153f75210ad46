"""Where data counts as large, and how tables narrow so that their memory stays bounded. No TensorFlow."""

SCANNED = 1 << 16  # up to this many items or users, a query scores them all; beyond, only those that it reaches
EXACT = 1 << 18  # beyond this many items or users, their vectors and weights are stored in half the bytes
LARGE_ROWS = 1 << 22  # beyond this many, the costliest tables are built from a part of each node's rows
LIST_ENTRIES, VECTOR_ENTRIES = 1 << 24, 1 << 25  # of one table


def is_scanned(nodes: int) -> bool:
    return nodes <= SCANNED


def are_peers_scanned(users: int) -> bool:
    """A list needs two numbers for each user, and dozens for each item, so a scan of users pays for longer."""
    return users <= 4 * SCANNED


def is_exact(nodes: int) -> bool:
    return nodes <= EXACT


def is_large(rows: int) -> bool:
    return rows > LARGE_ROWS


def list_width(nodes: int, wanted: int) -> int:
    return min(wanted, max(LIST_ENTRIES // nodes, 8))


def vector_width(nodes: int, wanted: int) -> int:
    return min(wanted, max(VECTOR_ENTRIES // nodes, wanted // 4, 32))
