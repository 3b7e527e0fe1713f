"""The transport process, which moves packets from outboxes to inboxes.

Programs written for 0.2 import `FileSystemTransport` from here.
"""

from cns_bridge.client.filesystem import FileSystemTransport

__all__ = ["FileSystemTransport"]
