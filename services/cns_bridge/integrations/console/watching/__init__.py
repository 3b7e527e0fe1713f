"""What the console keeps in memory, so that no page waits for a walk over the agents or the journal."""
