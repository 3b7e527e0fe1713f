"""What `body.data` holds under `cns/v1`. Packets that need none of it lack the key.

Any sender can write there, so the transport checks what a sender may ask for, and removes what only the
bus may say. docs/reference/protocol.md lists the fields.
"""

import binascii
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from types import MappingProxyType
from typing import Any

from cns_bridge.errors import LimitError, PacketError
from cns_bridge.protocol.limits import CEILINGS, Limits
from cns_bridge.protocol.names import is_legal
from cns_bridge.protocol.topics import check_topic
from cns_bridge.timing.moments import to_datetime

KEY = "cns/v1"
SAID_BY_THE_BUS = frozenset(
    ("topic", "retained", "age", "untimed", "unassured", "author", "published", "retaining", "stored")
)
LONGEST_SPAN = 10 * 366 * 86400
MAX_NAME = 255
MAX_ID_LENGTH = 1000
MAX_ATTACHMENTS = 100

_PAST_SLACK = 2.0
_NUMBER = (int, float)
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_MEDIA_TYPE = re.compile(r"[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}(;[ -~]{1,127})?", re.ASCII)


@dataclass(frozen=True)
class Attachment:
    """`name` is the sender's text: never use it as a path."""

    name: str
    content: bytes = field(repr=False)
    media_type: str = "application/octet-stream"

    def to_dict(self) -> dict[str, str]:
        encoded = binascii.b2a_base64(self.content, newline=False).decode()
        return {"name": self.name, "media_type": self.media_type, "base64": encoded}

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], limits: Limits = CEILINGS) -> "Attachment":
        """Under its base name, with the media type of its suffix. One that no packet could hold is not read."""
        import mimetypes

        name = os.path.basename(path)
        with open(path, "rb") as file:
            _check_room(name, os.fstat(file.fileno()).st_size, limits)
            content = file.read(limits.max_packet_bytes)  # a pipe has no size
        _check_room(name, len(content), limits)
        media_type, compression = mimetypes.guess_type(f"file{os.path.splitext(name)[1]}")
        return cls(name, content, media_type if media_type and not compression else cls.media_type)

    @classmethod
    def from_dict(cls, given: object) -> "Attachment":
        if not (isinstance(given, dict) and is_name(given.get("name"))):
            raise PacketError(f"an attachment needs a name of 1 to {MAX_NAME} characters")
        name, media_type = given["name"], given.get("media_type", cls.media_type)
        if not is_media_type(media_type):
            raise PacketError(f"the media_type of the attachment {name!r} is not one, such as image/png")
        try:
            return cls(name, binascii.a2b_base64(given["base64"], strict_mode=True), media_type)
        except (KeyError, TypeError, ValueError):
            raise PacketError(f"the attachment {name!r} needs its content under 'base64', unbroken") from None


def is_media_type(value: object) -> bool:
    return isinstance(value, str) and bool(_MEDIA_TYPE.fullmatch(value))


def encoded(attachments: Iterable[Attachment], limits: Limits) -> list[dict[str, str]]:
    """Stops at the first that there is no room for."""
    files, size = [], 0
    for attachment in attachments:
        size += len(attachment.content)
        _check_room(attachment.name, size, limits)
        files.append(attachment.to_dict())
    return files


def _check_room(name: str, size: int, limits: Limits) -> None:
    if size * 4 // 3 > limits.max_packet_bytes:
        problem = (
            f"there is no room for {name!r:.80}: in base64, attachments take a third more than their size"
        )
        raise LimitError("max_packet_bytes", limits.max_packet_bytes, problem)


def listed(data: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each attachment's `name`, `media_type` and `bytes`, without decoding it. What is none is passed over."""
    files = of(data).get("attachments")
    return [
        {
            "name": file["name"],
            "media_type": str(file.get("media_type", Attachment.media_type))[:MAX_NAME],
            "bytes": len(file["base64"].rstrip("=")) * 3 // 4,
        }
        for file in (files if isinstance(files, list) else ())
        if isinstance(file, dict) and is_name(file.get("name")) and isinstance(file.get("base64"), str)
    ]


def of(data: Mapping[str, Any]) -> Mapping[str, Any]:
    found = data.get(KEY)
    return found if isinstance(found, dict) else _NOTHING


def without(data: dict[str, Any]) -> dict[str, Any]:
    """The sender's own data. Whatever passes data on must pass on only this."""
    return {name: value for name, value in data.items() if name != KEY} if KEY in data else data


def wrap(data: dict[str, Any], **fields: Any) -> dict[str, Any]:
    """`data` with those of the fields that are not None. It is copied, not changed."""
    given = {name: value for name, value in fields.items() if value is not None}
    return {**data, KEY: {**of(data), **given}} if given else data


def admit(data: dict[str, Any], *, relayed: bool = False) -> dict[str, Any]:
    """`data` as a sender may send it. Raises PacketError for what cannot be asked.

    A peer or a bridge, whose packets are `relayed`, may also say what befell them before they came.
    """
    if KEY not in data:
        return data
    if not isinstance(data[KEY], dict):
        raise PacketError(f"data[{KEY!r}] must be an object")
    asked = _checked(data[KEY])
    if relayed:
        asked.update({name: data[KEY][name] for name, fits in _RELAYED.items() if fits(data[KEY].get(name))})
    return {**without(data), KEY: asked} if asked else without(data)


def asking(data: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """`data` with those of the fields that are not None, as a sender may send it. Raises PacketError."""
    if KEY in data:
        return admit(wrap(data, **fields))
    asked = _checked(fields)
    return {**data, KEY: asked} if asked else data


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    asked = {}
    for name, value in fields.items():
        if value is None or name in SAID_BY_THE_BUS:
            continue
        if name not in _ASKED:
            raise PacketError(f"data[{KEY!r}] has no field {name!r:.80}; it takes {', '.join(_ASKED)}")
        fits, wanted = _ASKED[name]
        if not fits(value):
            raise PacketError(f"{name} must be {wanted}, not {value!r:.80}")
        asked[name] = value
    if "publish" in asked:
        asked["publish"] = asked["publish"].lower()
    if "delay" in asked and "at" in asked:
        raise PacketError("give either delay or at, not both")
    if asked.get("retain") and "publish" not in asked:
        raise PacketError("only a publication can be retained; give publish too")
    if "job" in asked and "update" in asked:
        raise PacketError("give either job or update, not both")
    if "step" in asked and asked.get("job") != "step":
        raise PacketError("with step, job must be 'step'")
    return asked


def as_published(data: dict[str, Any]) -> dict[str, Any]:
    """The `data` of a publication as its subscribers get it."""
    kept = {name: value for name, value in of(data).items() if name not in ("publish", "retain")}
    return wrap(without(data), **kept, topic=of(data)["publish"], retaining=of(data).get("retain") or None)


def check_time_to_come(at: str, now: float) -> None:
    """For an `at` that `admit` has passed. A time just gone by was meant for now."""
    ahead = to_datetime(at).timestamp() - now
    if not -_PAST_SLACK <= ahead <= LONGEST_SPAN:
        raise PacketError(f"the time {at} is {'in the past' if ahead < 0 else 'more than ten years away'}")


def seconds_until_due(data: dict[str, Any], now: float) -> float:
    """For data that `admit` has passed. It is 0 unless the packet is delayed."""
    asked = of(data)
    if "at" in asked:
        return max(0.0, to_datetime(asked["at"]).timestamp() - now)
    return float(asked.get("delay", 0))


def is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_NAME


def is_job_key(value: object) -> bool:
    """A job's asker, id and worker."""
    if not (isinstance(value, list) and len(value) == 3 and _is_id(value[1])):
        return False
    return all(isinstance(name, str) and is_legal(name) for name in value[::2])


def _is_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH


def _is_step(value: Any) -> bool:
    if not (isinstance(value, dict) and is_name(value.get("name")) and is_name(value.get("digest"))):
        return False
    return is_job_key(value.get("of")) and is_name(value.get("thread", "none"))


def _is_span(value: object) -> bool:
    return isinstance(value, _NUMBER) and not isinstance(value, bool) and 0 <= value <= LONGEST_SPAN


def _is_time(value: Any) -> bool:
    """A packet gives a time in one form only: ISO 8601, with a zone."""
    try:
        return datetime.fromisoformat(value).utcoffset() is not None
    except (TypeError, ValueError):
        return False


def _are_attachments(value: object) -> bool:
    return isinstance(value, list) and len(value) <= MAX_ATTACHMENTS and all(map(Attachment.from_dict, value))


# What a sender may ask for: the test of its value, and that test in words.
_ASKED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "thread": (is_name, f"a name of 1 to {MAX_NAME} characters"),
    "cause": (is_name, f"a packet's id, of 1 to {MAX_NAME} characters"),
    "attachments": (_are_attachments, f"a list of at most {MAX_ATTACHMENTS}"),
    "ttl": (lambda value: _is_span(value) and value > 0, "seconds above 0, up to ten years"),
    "delay": (_is_span, "seconds from 0 up to ten years"),
    "at": (_is_time, "an ISO 8601 time with its zone, such as 2030-01-31T06:00+01:00"),
    "publish": (lambda value: bool(check_topic(value)), "a topic"),
    "depth": (lambda value: type(value) is int and 0 <= value <= 1000, "a whole number from 0 to 1000"),
    "retain": (lambda value: isinstance(value, bool), "true or false"),
    "job": (lambda value: value in ("ask", "follow", "step"), "ask, follow or step"),
    "step": (_is_step, f"a name of 1 to {MAX_NAME} characters, with its digest and the job that it is of"),
    "update": (lambda value: value in ("news", "end"), "news or end"),
    "run": (is_name, f"a name of 1 to {MAX_NAME} characters"),
    "cancel": (_is_id, "a job's id"),
}
_RELAYED: dict[str, Callable[[Any], bool]] = {
    "age": _is_span,
    "untimed": lambda value: value is True,
    "unassured": lambda value: value is True,
    "retained": lambda value: value is True,
    "author": is_name,
}
