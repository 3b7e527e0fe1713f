"""Whether a stimulus says what an example does: the same kind of utterance, with every word accounted for.

docs/reference/services/guard.md gives the rules.
"""
