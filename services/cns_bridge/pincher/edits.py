"""What a change did to the taught rows, and that in words: what was lost, and a summary. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from cns_bridge.pincher.records import ReflexError
from cns_bridge.protocol.text import one_line

Cells = tuple[Any, ...]

# Of each table, the columns that hold what was taught. The first is the reflex or the list that a row belongs to.
TAUGHT = {
    "reflexes": ("name", "action", "reply"),
    "examples": ("reflex", "text", "slots", "learnt"),
    "rejections": ("reflex", "text", "key"),
    "entries": ("list", "spoken", "value", "key"),
}
_NOUNS = {"examples": "example", "rejections": "counter-example", "entries": "value"}
_MOST_NAMED, _MOST_LOSSES = 3, 20


class Edits:
    """The rows that went and those that came, by table. One that was altered is among both."""

    def __init__(self, logged: Iterable[Cells]) -> None:
        """Each is 1 for a row that came or -1 for one that went, its table, and its cells."""
        net: Counter[Cells] = Counter()
        for sign, table, *cells in logged:
            net[table, *cells[: len(TAUGHT[table])]] += sign
        self.went: dict[str, list[Cells]] = {table: [] for table in TAUGHT}
        self.came: dict[str, list[Cells]] = {table: [] for table in TAUGHT}
        for (table, *cells), sign in net.items():
            if sign:
                (self.came if sign > 0 else self.went)[table].append(tuple(cells))

    def __bool__(self) -> bool:
        return any(self.went.values()) or any(self.came.values())

    def names(self, *tables: str) -> list[Any]:
        rows = (row for table in tables for row in (*self.came[table], *self.went[table]))
        return list(dict.fromkeys(row[0] for row in rows))

    def subjects(self) -> set[str]:
        """The names of the reflexes and lists that it touched, and the words of the examples."""
        return {*self.names(*TAUGHT), *(row[1] for row in (*self.came["examples"], *self.went["examples"]))}


class Loss(NamedTuple):
    """A `surprise` is one that the request did not name, and that takes away what a reflex does."""

    text: str
    is_surprise: bool = False


class Unconfirmed(ReflexError):
    """Nothing was changed, since the request had not agreed to these losses."""

    def __init__(self, losses: Sequence[Loss]) -> None:
        surprises = " ".join(in_brief([loss for loss in losses if loss.is_surprise]))
        super().__init__(
            f"nothing was changed, since more would be lost than was named. {surprises} "
            "If that is meant, give --yes, or yes=True in Python"
        )
        self.losses = losses


def digest(losses: Iterable[Loss]) -> str:
    """Stands for just these losses, so that a yes to them is no yes to others."""
    return sha256(repr(sorted(losses)).encode()).hexdigest()[:20]


def in_brief(losses: Sequence[Loss]) -> list[str]:
    """The surprises first."""
    texts = [loss.text for loss in sorted(losses, key=lambda loss: not loss.is_surprise)]
    if len(texts) > _MOST_LOSSES:
        return [*texts[:_MOST_LOSSES], f"And {len(texts) - _MOST_LOSSES:,} more such losses."]
    return texts


def losses(edits: Edits, named: str | None = None) -> list[Loss]:
    """`named` is a reflex that the request asked to have removed."""
    return [*_lost_effects(edits, named), *_lost_phrases(edits), *_lost_values(edits)]


def summary(edits: Edits) -> str:
    """With names and counts, and none of the taught words."""
    if not edits:
        return "nothing was left to change"
    parts = []
    for table, noun in _NOUNS.items():
        went, came = ({row[:2] for row in rows[table]} for rows in (edits.went, edits.came))
        for verb, rows in (("added", came - went), ("removed", went - came), ("changed", went & came)):
            if rows:
                parts.append(f"{verb} {len(rows):,} {noun}{'' if len(rows) == 1 else 's'}")
    before, after = ({row[0] for row in rows["reflexes"]} for rows in (edits.went, edits.came))
    if before & after:
        parts.append("changed what it does")
    if before - after:
        parts.append(f"deleted {_some(sorted(map(str, before - after)))}")
    return f"{_some([str(name) for name in edits.names(*TAUGHT)])}: {', '.join(parts)}"


def _lost_effects(edits: Edits, named: str | None) -> Iterable[Loss]:
    after = {name: effect for name, *effect in edits.came["reflexes"]}
    for name, action, reply in edits.went["reflexes"]:
        had = _effect(action, reply)
        if name not in after:
            why = "" if name == named else ", having no example left"
            led_to = f" It led to the {had}." if had else ""
            yield Loss(f"The reflex {name} is deleted{why}.{led_to}", name != named)
        elif had:
            has = _effect(*after[name])
            instead = f"the {has}" if has else "nothing"
            yield Loss(
                f"{name} loses its {had}, and has {instead} instead.", bool(action) and not after[name][0]
            )


def _lost_phrases(edits: Edits) -> Iterable[Loss]:
    after = {text: (name, slots) for name, text, slots, _ in edits.came["examples"]}
    gone: dict[tuple[str, str, str], list[Any]] = defaultdict(list)
    for name, text, slots, _ in edits.went["examples"]:
        if text not in after:
            gone[name, "example", ""].append(text)
        elif after[text][0] != name:
            gone[name, "example", f" to {after[text][0]}"].append(text)
        elif slots and slots != after[text][1]:
            yield Loss(f"{_quoted(text)} loses its fixed slots {one_line(str(slots))}.")
    for name, text, _ in edits.went["rejections"]:
        gone[name, "counter-example", ""].append(text)
    for (name, noun, taker), texts in gone.items():
        yield Loss(f"{name} loses {_the(noun, texts)}{taker}.")


def _lost_values(edits: Edits) -> Iterable[Loss]:
    after = {(name, key): value for name, _, value, key in edits.came["entries"]}
    gone: dict[str, list[Any]] = defaultdict(list)
    for name, spoken, value, key in edits.went["entries"]:
        if (name, key) in after:
            meant = f"{_quoted(after[name, key])} instead of {_quoted(value)}"
            yield Loss(f"In the list {name}, {_quoted(spoken)} means {meant}.")
        else:
            gone[name].append(spoken)
    for name, texts in gone.items():
        yield Loss(f"The list {name} loses {_the('value', texts)}.")


def _effect(action: object, reply: object) -> str:
    return f"action {action}" if action else f"reply {_quoted(reply)}" if reply else ""


def _the(noun: str, texts: Sequence[object]) -> str:
    some = _some([_quoted(text) for text in texts])
    return f"the {noun} {some}" if len(texts) == 1 else f"{len(texts):,} {noun}s ({some})"


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _quoted(text: object) -> str:
    return f'"{one_line(str(text), 60)}"'
