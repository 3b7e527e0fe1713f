"""The way of a packet from an outbox to the journal and its recipients' inboxes."""
