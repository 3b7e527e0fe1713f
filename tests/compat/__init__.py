"""Homes that earlier releases wrote, which this one must open whole."""
