"""A pool is a mailbox that its members share. Each takes a task as any reader does, and answers in its name."""
