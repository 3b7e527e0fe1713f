"""The commands under "Run the bus"."""
