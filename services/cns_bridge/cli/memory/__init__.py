"""The commands under "Memory"."""
