"""Who is online, and from which host."""
