"""A home: its layout, settings, keys and registry of agents."""

from cns_bridge.bus.home.home import Home

__all__ = ["Home"]
