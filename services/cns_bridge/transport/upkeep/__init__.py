"""What the transport does between batches."""
