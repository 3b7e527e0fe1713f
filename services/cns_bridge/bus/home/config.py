"""The part of cns.toml that every sender and reader needs. The services check the rest."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, TypeVar

from cns_bridge.bus.home.tables import load_table
from cns_bridge.errors import MalformedError, SettingsError
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.text import decode_text

Durability = Literal["disk", "process"]


@dataclass(frozen=True)
class BusSettings:
    version: Literal[1] = 1
    durability: Durability = "disk"
    hermes: str = "escalator"
    limits: Limits = field(default_factory=Limits)

    @property
    def flushes(self) -> bool:
        return self.durability == "disk"


Loaded = TypeVar("Loaded", bound=BusSettings)


def load_settings(
    shape: type[Loaded], path: Path, content: bytes | None = None, *, whole: bool = True
) -> Loaded:
    """Reads cns.toml, or `content` as if it lay there.

    Unless `whole`, and always for `BusSettings`, tables that the shape lacks are left unread.
    """
    import tomllib

    try:
        text = decode_text(path.read_bytes() if content is None else content)
        document = tomllib.loads(text)
        if shape is BusSettings or not whole:
            document = {known.name: document[known.name] for known in fields(shape) if known.name in document}
        return load_table(shape, document)
    except MalformedError as error:
        raise SettingsError(f"{path}: line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise SettingsError(f"{path}: a list or a table is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path}: {error}{_line_at_fault(str(error), text)}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def _line_at_fault(error: str, text: str) -> str:
    """Quoted with escapes, since the cause may be invisible: a no-break space, or a bare carriage return."""
    _, found, place = error.rpartition("(at line ")
    if not found:
        return ""
    line = text.replace("\r\n", "\n").split("\n")[int(place.partition(",")[0]) - 1]
    return f": {line!r:.120}"
