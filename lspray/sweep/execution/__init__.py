"""Getting fits done: from the ledger if it has them, by workers if not."""
