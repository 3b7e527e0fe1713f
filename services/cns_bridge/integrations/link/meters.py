"""The link's metrics. Each has the label `peer`."""

from cns_bridge.runtime.metrics import Metrics


class PeerMeters:
    def __init__(self, metrics: Metrics, peer: str) -> None:
        self._metrics, self._peer = metrics, peer
        self.sent, self.bounced, self.received, self.refused, self.frames_refused = (
            metrics.counters(f"link_{name}_total", description, "peer", [peer])[peer]
            for name, description in (
                ("packets_sent", "Packets that the far bus has journalled."),
                ("packets_bounced", "Packets that the far link would not let in."),
                ("packets_received", "Packets from the far bus that were let in, repeats included."),
                ("packets_refused", "Packets from the far bus that were not let in."),
                (
                    "frames_refused",
                    "Messages from the broker that the pair's key did not seal, or that made no sense.",
                ),
            )
        )
        self.up, self.backlog, self.lag = (
            metrics.gauges(f"link_{name}", description, "peer", [peer])[peer]
            for name, description in _GAUGES.items()
        )

    def remove(self) -> None:
        """For a peer that has gone, which must not look as if it were down."""
        for name in _GAUGES:
            self._metrics.forget(f"link_{name}", self._peer)


_GAUGES = {
    "up": "1 while the far link answers.",
    "backlog_packets": "Packets that the far bus has yet to journal.",
    "lag_seconds": "The age of the oldest of them.",
}
