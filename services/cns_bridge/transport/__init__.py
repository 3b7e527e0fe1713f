"""The transport process, which moves packets from outboxes to inboxes.

`FileSystemTransport` is an agent's end of those folders.
"""

from cns_bridge.client.filesystem import FileSystemTransport

__all__ = ["FileSystemTransport"]
