"""The commands under "Coding agents"."""
