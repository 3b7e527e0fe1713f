"""Embedders turn a text into a vector. Importing this module loads neither numpy nor a model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal, Protocol

from cns_bridge.errors import CnsError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Kind = Literal["minilm", "hashed"]


class EmbedderError(CnsError):
    """The embedder cannot be fetched or loaded."""


class TooLongError(CnsError, ValueError):
    """The text could only be embedded or checked by cutting it short."""


class Embedder(Protocol):
    """`name` identifies the vector space: a vector kept under another name must be made again."""

    kind: Kind
    name: str
    width: int

    def embed(self, text: str) -> NDArray[np.float32]:
        """A vector of length 1, or of zeros if the text is blank."""


def load_embedder(kind: Kind, folder: str | os.PathLike[str] | None = None) -> Embedder:
    """MiniLM is read from `folder`. With none, it comes from the model hub's cache, fetched if need be."""
    if kind == "hashed":
        from cns_bridge.pincher.embedders.hashed import Hashed

        return Hashed()
    if kind == "minilm":
        from cns_bridge.pincher.embedders import model_files

        model_files.require_runtime()
        from cns_bridge.pincher.embedders.minilm import MiniLm

        return MiniLm(model_files.fetch() if folder is None else folder)
    raise EmbedderError(f"there is no embedder {kind!r}; there are minilm and hashed")
