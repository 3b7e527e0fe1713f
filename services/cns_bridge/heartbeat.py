"""`HeartbeatPoller`: calls a function with each packet that arrives in an inbox."""

from cns_bridge.client.heartbeat import HeartbeatPoller

__all__ = ["HeartbeatPoller"]
