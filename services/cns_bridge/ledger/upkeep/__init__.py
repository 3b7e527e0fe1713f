"""What the ledger does to the journal: it compresses closed segments, and keeps readings within their budget."""
