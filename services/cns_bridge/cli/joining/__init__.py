"""Other hosts and other systems."""
