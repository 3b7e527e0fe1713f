"""Measures an agent's messages and picks out what its work needs. Pure: no I/O and no model.

It lies in the client so that it runs in the agent's own process. Only notes, already masked, then cross the
bus and enter its journal, however long the transcript is.
"""
