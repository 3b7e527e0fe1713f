"""Applies a changed cns.toml to running processes."""
