"""Hooks for Claude Code. A hook runs at every tool call, so this package imports nothing by itself."""
