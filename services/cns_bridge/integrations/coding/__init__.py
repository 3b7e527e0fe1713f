"""Coding agents as members of the bus. A hook runs at every tool call, so this package imports nothing by itself."""
