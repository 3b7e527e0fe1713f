"""Tells of mail that waits: packets that nobody answers, and whatever reaches a person."""
