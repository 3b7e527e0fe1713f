"""The commands under "See what happened"."""
