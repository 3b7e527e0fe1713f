"""`Agent`: sends and receives through a pair of folders, with or without a home."""

from cns_bridge.client.agent import Agent

__all__ = ["Agent"]
