"""The commands under "Agents and mail"."""

from cns_bridge._moved import keep_old_names

keep_old_names(__name__)
