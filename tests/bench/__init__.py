"""Benchmarks: python -m tests.bench [NAME...]. Each compares two things measured in the same run."""
