"""Settings files, edited so that whatever else is in them stays as it was, comments and layout included.

A place is the keys and indexes that lead to a value.
"""

import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import tomlkit

from cns_bridge.protocol.text import decode_text

Place = tuple[str | int, ...]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")


class Document(Protocol):
    text: str

    def value(self) -> Any:
        """Raises ValueError if the text is not valid."""

    def add(self, place: Place, key: str | None, value: Any) -> None:
        """Puts a new member in the table at `place`, or with no key an item at the end of the list there."""

    def delete(self, place: Place) -> None: ...


@dataclass(frozen=True)
class _Member:
    start: int
    value_start: int
    end: int


class JsonDocument:
    """Comments are blanked out in a copy, in which `json` then finds where each value starts and ends."""

    def __init__(self, text: str, *, comments: bool) -> None:
        self.text, self._comments = text, comments
        if not self._bare().strip():
            self.text = f"{text.rstrip()}\n{{}}\n".lstrip()
        indented = re.search(r'^([ \t]+)"', self._bare(), re.MULTILINE)
        self._step = indented[1] if indented else "  "

    def value(self) -> Any:
        return json.loads(self._bare())

    def add(self, place: Place, key: str | None, value: Any) -> None:
        text, (start, members, close) = self.text, self._open(place)
        outer = re.findall(r"^[ \t]*", text[text.rfind("\n", 0, start) + 1 : start + 1])[0]
        label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
        lines = f"\n{label}{json.dumps(value, indent=self._step, ensure_ascii=False)}"
        new = lines.replace("\n", f"\n{outer}{self._step}")
        end = len(text[:close].rstrip())
        if members:
            last = members[-1][1].end
            if "\n" not in text[start:close]:
                new = f" {label}{json.dumps(value, ensure_ascii=False)}"
            self.text = f"{text[:last]},{text[last:end]}{new}{text[end:]}"
        else:
            self.text = f"{text[:end]}{new}\n{outer}{text[close:]}"

    def delete(self, place: Place) -> None:
        text, bare, (opening, members, close) = self.text, self._bare(), self._open(place[:-1])
        member = dict(members)[place[-1]]
        start = len(text[: member.start].rstrip())
        follows_comment = text[start - 1] != bare[start - 1]
        if follows_comment and text[member.end :].lstrip(", \t")[:1] != "\n":
            start = member.start  # the line end that closes a comment
        if (comma := bare.find(",", member.end, close)) >= 0:
            self.text = text[:start] + text[member.end : comma] + text[comma + 1 :]
        elif len(members) > 1:
            comma = bare.rindex(",", 0, member.start)
            self.text = text[:comma] + text[comma + 1 : start] + text[member.end :]
        else:
            inside = text[opening + 1 : start] + text[member.end : close]
            self.text = text[: opening + 1] + (inside if inside.strip() else "") + text[close:]

    def _bare(self) -> str:
        if not self._comments:
            return self.text
        return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), self.text)

    def _open(self, place: Place) -> tuple[int, list[tuple[str | int, _Member]], int]:
        """Where the table or list at `place` opens, its members, and where it closes."""
        bare = self._bare()
        start = _next(bare, 0)
        for step in place:
            start = dict(_members(bare, start)[0])[step].value_start
        return start, *_members(bare, start)


def _members(bare: str, opening: int) -> tuple[list[tuple[str | int, _Member]], int]:
    decode, members = json.JSONDecoder().raw_decode, list[tuple[str | int, _Member]]()
    at = _next(bare, opening + 1)
    while bare[at] not in "]}":
        key, after_key = decode(bare, at) if bare[opening] == "{" else (len(members), at)
        value_start = _next(bare, after_key)
        end = decode(bare, value_start)[1]
        members.append((key, _Member(at, value_start, end)))
        at = _next(bare, end)
    return members, at


def _next(bare: str, at: int) -> int:
    between = _BETWEEN.match(bare, at)
    return between.end() if between else at


def read_toml(file: str | os.PathLike[str]) -> dict[str, Any]:
    """Empty for a file that is missing or broken, which its client will report."""
    try:
        return tomllib.loads(decode_text(Path(file).read_bytes()))
    except (OSError, ValueError):
        return {}


class TomlDocument:
    def __init__(self, text: str) -> None:
        self.text = text

    def value(self) -> Any:
        return tomllib.loads(self.text)

    def add(self, place: Place, key: str | None, value: Any) -> None:
        document, holder = self._open(place)
        if key is None:
            holder.append(value)
        else:
            holder[key] = value
        self.text = document.as_string()

    def delete(self, place: Place) -> None:
        document, holder = self._open(place[:-1])
        del holder[place[-1]]
        self.text = document.as_string().rstrip("\n") + "\n"

    def _open(self, place: Place) -> tuple[tomlkit.TOMLDocument, Any]:
        document = tomlkit.parse(self.text)
        holder: Any = document
        for step in place:
            holder = holder[step]
        return document, holder
