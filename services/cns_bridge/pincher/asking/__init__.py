"""What happens to a stimulus that does not fire by itself: an offer, a question, and the answer to it. No I/O.

docs/reference/services/asking.md gives the rules.
"""
