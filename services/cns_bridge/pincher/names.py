"""Names of reflexes, or of lists, that differ only in case are one name. No I/O."""

import unicodedata
from collections.abc import Iterable

from cns_bridge.pincher.records import ReflexError


class Names:
    """The known names. A store may hold some that clash, and each of those answers to its exact spelling."""

    def __init__(self, known: Iterable[str]) -> None:
        self._spellings: dict[str, list[str]] = {}
        for name in known:
            self.add(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _key(name) in self._spellings

    def add(self, name: str) -> None:
        spellings = self._spellings.setdefault(_key(name), [])
        if name not in spellings:
            spellings.append(name)

    def spelling(self, name: str) -> str:
        """The name as it is known, or as it is given if it is new."""
        spellings = self._spellings.get(_key(name), [name])
        if name in spellings:
            return name
        if len(spellings) > 1:
            raise ReflexError(
                f"{name!r} could be {' or '.join(map(repr, sorted(spellings)))}; spell it as one of them"
            )
        return spellings[0]

    def clashes(self) -> list[list[str]]:
        return [spellings for spellings in self._spellings.values() if len(spellings) > 1]


def _key(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
