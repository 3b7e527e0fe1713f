"""Fuzzers for the decoders: python -m tests.fuzz TARGET."""
