"""A language model as an agent."""

from cns_bridge._moved import keep_old_names

keep_old_names(__name__)
