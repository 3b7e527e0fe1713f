"""Every error that CNS Bridge raises on purpose. Each message names the cause."""

from json import JSONDecodeError

TYPE_CHECKING = False  # importing typing would slow every hook
if TYPE_CHECKING:
    from typing import Any


class CnsError(Exception):
    """The base of them all."""


class PacketError(CnsError, ValueError):
    """The data is not a valid packet."""

    reply_to: str | None = None  # the id of the packet that it was to answer, if `reply` raised this


class MalformedError(PacketError, JSONDecodeError):
    """The text is not JSON, or not yet: `lineno` and `colno` say where it stops making sense."""

    def __str__(self) -> str:
        return f"not valid JSON at line {self.lineno}, column {self.colno}: {self.msg}"


class SignatureError(PacketError):
    """The packet is unsigned, or was not signed with the expected key."""


class LimitError(PacketError):
    """A limit was passed. `limit` is its name under [limits] in cns.toml."""

    def __init__(self, limit: str, value: int, problem: str) -> None:
        super().__init__(limit, value, problem)
        self.limit, self.value, self.problem = limit, value, problem

    def __str__(self) -> str:
        return f"{self.problem} (limit {self.limit} = {self.value})"


class BounceError(CnsError):
    """A request failed, or was dismissed. `packet` is the notice that says so."""

    def __init__(self, reason: str, packet: "Any" = None) -> None:
        super().__init__(reason)
        self.packet = packet


class JobCancelled(BounceError):
    """The job that was waited for, or the one in hand, has been cancelled."""


class StepError(CnsError, ValueError):
    """A step or an update cannot be used as it is."""


class WorkFailed(CnsError):
    """With no retry left, the packet becomes a dead letter with this reason, and its sender is told."""


class AskTimeout(CnsError, TimeoutError):
    """No reply came in time. The query may still be waiting."""


class HomeError(CnsError):
    """The home is missing, damaged, or cannot do what was asked."""


class VersionError(HomeError):
    """A stored file has a version of its format that this release does not know."""


class AgentNameError(CnsError, ValueError):
    """The name is not legal, or no agent has it."""


class SettingsError(CnsError, ValueError):
    """cns.toml cannot be used as it is."""


class MissingExtraError(CnsError):
    """An optional part of the package is not installed. The message says how to install it."""
