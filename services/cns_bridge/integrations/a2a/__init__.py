"""A2A, by which agents of other frameworks call ours and ours call theirs: the agent `a2a`."""
