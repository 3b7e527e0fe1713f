"""Tells from memory that an id is new, as nearly every one is, which spares a lookup on disk."""

from collections.abc import Callable, Iterable

SLICE = 2048
_PREFIX = 3  # bytes of a key, so the bits take 2 MiB
_PAST_EVERY_KEY = b"\xff" * 64


class IdFilter:
    """One bit for each prefix of the stored keys, which are hashes. It may err only towards "perhaps".

    `keys_after(key, count)` gives the next stored keys, in order. They are read a slice at a time, so that a
    long history delays no start; a key beyond those read may be stored. Whoever stores a key must `add` it.
    """

    def __init__(self, keys_after: Callable[[bytes, int], list[bytes]]) -> None:
        self._keys_after = keys_after
        self._bits = bytearray(256**_PREFIX // 8)
        self._read_to = b""

    def may_hold(self, key: bytes) -> bool:
        bit = int.from_bytes(key[:_PREFIX])
        return key > self._read_to or bool(self._bits[bit >> 3] >> (bit & 7) & 1)

    def add(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            bit = int.from_bytes(key[:_PREFIX])
            self._bits[bit >> 3] |= 1 << (bit & 7)

    def read_on(self) -> None:
        if self._read_to != _PAST_EVERY_KEY:
            keys = self._keys_after(self._read_to, SLICE)
            self.add(keys)
            self._read_to = keys[-1] if len(keys) == SLICE else _PAST_EVERY_KEY
