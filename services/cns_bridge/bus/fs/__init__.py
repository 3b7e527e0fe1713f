"""What the bus asks of a filesystem: safe writes, locks, change events and databases."""
