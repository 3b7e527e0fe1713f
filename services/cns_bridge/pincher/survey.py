"""Finds what pincher sets aside in a home's store, without the cost of embedding it."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cns_bridge.bus.home import Home
from cns_bridge.pincher.choice import recorded
from cns_bridge.pincher.embedders import Embedder, EmbedderError, Kind, load_embedder
from cns_bridge.pincher.loading import Loading, SetAside
from cns_bridge.pincher.records import SURELY_SHORT
from cns_bridge.pincher.stock import Stock
from cns_bridge.pincher.store import Store


class _LimitOnly:
    """Gives every text the same vector, and refuses those that are too long for the home's embedder."""

    kind: Kind = "hashed"
    name, width = "", 1

    def __init__(self, home: Home) -> None:
        self._home = home

    def embed(self, text: str) -> NDArray[np.float32]:
        if len(text.encode()) > SURELY_SHORT and self._embedder:
            self._embedder.embed(text)
        return np.ones(1, np.float32)

    @cached_property
    def _embedder(self) -> Embedder | None:
        with suppress(EmbedderError):  # no fault of an example's; 'cns doctor' reports it
            if choice := recorded(self._home):
                return load_embedder(choice.kind, choice.folder)
        return None


def set_aside_in(store: Store, home: Home) -> list[SetAside]:
    """`store` must be read-only."""
    return Loading(store, Stock(_LimitOnly(home))).set_aside
