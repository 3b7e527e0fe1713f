"""The name under which the broker holds the bridge's messages. It outlasts a change of filters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from cns_bridge.bus.backup.mark import Restoration
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.integrations.bridging.state import StateFile
from cns_bridge.runtime.settings.mqtt import NAME


@dataclass(frozen=True)
class Identity:
    """`owner` stands for the agent's key. `filters` are all that the broker's session may have been given."""

    owner: str = ""
    identifier: str = ""
    filters: list[str] = field(default_factory=list)


def take_identity(home: Home, secret: str, filters: Sequence[str]) -> Identity:
    """The stored one, unless it was made for another key or before a restore. `filters` are added to it.

    A broker gives a session to whoever last used its name, so a restored copy must not use its original's.
    """
    secret += Restoration.of(home).id
    file = StateFile(home, NAME, "client", Identity, RecordFormat())
    owner, known = _digest(secret, "owner", ""), file.read()
    if known.owner != owner:
        known = Identity(owner, f"cns{_digest(secret, *sorted(filters))}")
    identity = Identity(owner, known.identifier, sorted({*known.filters, *filters}))
    file.write(identity)
    return identity


def _digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()[:20]
