"""The poller process: who is alive, the claims of dead readers, and agents that are just a command."""
