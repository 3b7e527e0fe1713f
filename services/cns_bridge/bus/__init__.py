"""The home and its mailboxes: the only code that moves packets. docs/internals/delivery.md has the disk states."""
