"""A long run under constant kills: python -m tests.soak."""
