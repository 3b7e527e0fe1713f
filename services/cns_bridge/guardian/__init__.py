"""Watches pressure: saves an agent's context before it is compacted, and reads the bus's mood."""
