"""One agent's mailbox: writing to its outbox, and claiming from its inbox."""
