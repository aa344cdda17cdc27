"""What a sweep leaves: the ledger, the record and the results."""
