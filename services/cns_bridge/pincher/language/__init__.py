"""Reads a sentence: its words, its numbers, its kind and its terms. It judges nothing."""
