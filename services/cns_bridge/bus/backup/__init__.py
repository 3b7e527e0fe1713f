"""Backing up a home while its bus runs, and restoring it. docs/internals/backups.md gives the method."""
