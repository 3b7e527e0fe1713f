"""Our part of one file, and the edits that make the file hold just that, or none of it.

What is ours is known by its looks, so it can be undone whoever wrote it, and with the home gone.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from cns_bridge.integrations.coding.setup.documents import (
    Document,
    JsonDocument,
    Place,
    TomlDocument,
    read_toml,
)

SERVER = "cns"
_OUR_HOOK = " -m cns_bridge hook "
_OUR_FOLDER = re.compile(r".*/(bus/agents/[^/]+|state/taken/[^/]+\.own)")


@dataclass(frozen=True)
class Edit:
    """`place` is empty for a whole file. `value` is what was added or removed."""

    verb: str
    place: str
    value: Any = None


@dataclass
class Part:
    path: str | Path
    keep_from_git: bool = False
    private: bool = False  # the person's own file, outside the project
    reads_bom: bool = False  # the other clients refuse a file that has one
    wanted: bool = True

    def emptied(self) -> Self:
        return replace(self, wanted=False)

    def edited(self, text: str) -> tuple[str, list[Edit]]:
        """An empty text means no file. Raises ValueError if the file cannot be edited."""
        raise NotImplementedError


@dataclass
class Whole(Part):
    text: str = ""

    def edited(self, text: str) -> tuple[str, list[Edit]]:
        if text and "`cns setup" not in text.partition("\n")[0]:
            raise ValueError("'cns setup' did not write it")
        new = self.text if self.wanted else ""
        return new, [Edit("added" if new else "removed", "")] * (new != text)


@dataclass
class Tables(Part):
    """`members` are MCP servers. `items` go in lists that may hold others."""

    members: dict[tuple[str, ...], Any] = field(default_factory=dict)
    items: dict[tuple[str, ...], list[Any]] = field(default_factory=dict)

    def edited(self, text: str) -> tuple[str, list[Edit]]:
        document = self._document(text)
        edits = [edit for place in self.members for edit in self._set_member(document, place)]
        edits += [edit for place in self.items for edit in self._set_items(document, place)]
        if not edits:
            return text, []
        document.value()  # never write what cannot be read
        return ("" if document.text.strip() in ("", "{}") else document.text), edits

    def _document(self, text: str) -> Document:
        raise NotImplementedError

    def _set_member(self, document: Document, place: tuple[str, ...]) -> Iterator[Edit]:
        old, new = _at(document, place, dict), self.members[place] if self.wanted else None
        is_ours = (
            old and "mcp" in old.get("args", ()) and "cns" in json.dumps([old.get("command"), old["args"]])
        )
        if old and not is_ours and new:
            raise ValueError(f"{'.'.join(place)} is another program; give that a different name")
        if old and is_ours and new and new.items() <= old.items():
            return
        if old is not None and (is_ours or new):
            _delete(document, place, prune=not new)
            yield Edit("removed", ".".join(place), {key: old.get(key) for key in ("command", "args")})
        if new:
            # Keys of the person's own, such as `env`, outlast a second set-up.
            _put(document, place, {**(old or {}), **new})
            yield Edit("added", ".".join(place), new)

    def _set_items(self, document: Document, place: tuple[str, ...]) -> Iterator[Edit]:
        old, new = _at(document, place, list) or [], self.items[place] if self.wanted else []
        for index, item in reversed([*enumerate(old)]):
            if item not in new:
                for inner in self._ours_in(item, place):
                    _delete(document, (*place, index, *inner), prune=not new)
                    yield Edit("removed", ".".join(place), item[inner[0]][inner[1]] if inner else item)
        for item in new:
            if item not in old:
                if _at(document, place, list) is None:
                    _put(document, place, [item])
                else:
                    document.add(place, None, item)
                yield Edit("added", ".".join(place), item)

    def _ours_in(self, item: Any, place: tuple[str, ...]) -> list[Place]:
        """Where in the item ours are, last first: the person may have put a hook of theirs in our group."""
        if not isinstance(item, dict):
            return [()] * bool(item in self.items[place] or _OUR_FOLDER.fullmatch(str(item)))
        hooks = item.get("hooks", [])
        ours = [index for index, hook in enumerate(hooks) if _OUR_HOOK in hook.get("command", "")]
        return [()] if ours and len(ours) == len(hooks) else [("hooks", index) for index in reversed(ours)]


@dataclass
class Json(Tables):
    comments: bool = False

    def _document(self, text: str) -> Document:
        return JsonDocument(text, comments=self.comments)


@dataclass
class Toml(Tables):
    """A list here hides the same list in the file `hides`, so one that is new starts as a copy of that.

    `defaults` are keys at the top of the file. One that the person has set to another value stays theirs.
    """

    hides: str = ""
    defaults: dict[str, Any] = field(default_factory=dict)

    def edited(self, text: str) -> tuple[str, list[Edit]]:
        text, edits = super().edited(text)
        for key, value in self.defaults.items():
            line = f"{key} = {json.dumps(value)}\n"
            if self.wanted and key not in TomlDocument(text).value():
                text = line + text
                edits.append(Edit("added", key, value))
            elif not self.wanted and line in text.splitlines(keepends=True):
                text = "".join(one for one in text.splitlines(keepends=True) if one != line)
                edits.append(Edit("removed", key, value))
        return (text if text.strip() or not edits else ""), edits

    def _document(self, text: str) -> Document:
        return TomlDocument(text)

    def _set_items(self, document: Document, place: tuple[str, ...]) -> Iterator[Edit]:
        table, key = place
        is_another = os.path.realpath(self.hides) != os.path.realpath(self.path)
        hidden = read_toml(self.hides).get(table, {}).get(key, []) if is_another else []
        if hidden and self.wanted and _at(document, place, list) is None:
            _put(document, place, hidden)
            yield Edit("copied from your own settings", ".".join(place), hidden)
        edits = [*super()._set_items(document, place)]
        yield from edits
        if edits and not self.wanted and _at(document, place, list) == hidden:
            _delete(document, place, prune=True)


def _at(document: Document, place: tuple[str, ...], kind: type) -> Any:
    value = document.value()
    for depth, step in enumerate(place):
        if not isinstance(value, dict):
            raise ValueError(f"{'.'.join(place[:depth]) or 'the file'} must be a table of keys")
        if step not in value:
            return None
        value = value[step]
    if not isinstance(value, kind):
        raise ValueError(f"{'.'.join(place)} must be a {'list' if kind is list else 'table of keys'}")
    return value


def _put(document: Document, place: tuple[str, ...], value: Any) -> None:
    """Makes the tables that are missing on the way."""
    if len(place) > 1 and _at(document, place[:-1], dict) is None:
        _put(document, place[:-1], {place[-1]: value})
    else:
        document.add(place[:-1], place[-1], value)


def _delete(document: Document, place: Place, *, prune: bool) -> None:
    """With `prune`, also whatever that leaves empty."""
    holders = [document.value()]
    for step in place[:-1]:
        holders.append(holders[-1][step])
    while prune and len(place) > 1 and len(holders[len(place) - 1]) == 1:
        place = place[:-1]
    document.delete(place)
