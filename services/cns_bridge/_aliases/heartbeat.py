from cns_bridge.client.heartbeat import HeartbeatPoller

__all__ = ["HeartbeatPoller"]
