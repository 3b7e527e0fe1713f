"""The commands under "Agents and mail"."""
