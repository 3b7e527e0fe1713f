"""The real coding agents, with no network, against a scripted model: `python -m tests.clients`."""
