"""What answers an agent's mail inside a service: threads, and the commands that they run."""

from cns_bridge._moved import keep_old_names

keep_old_names(__name__)
