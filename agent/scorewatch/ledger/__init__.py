"""The ledger: ids, duplicates, corrections and expiry."""
