from cns_bridge.client.agent import Agent

__all__ = ["Agent"]
