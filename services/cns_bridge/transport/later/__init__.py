"""What the transport does at a set time: delayed packets, schedules and expiry."""
