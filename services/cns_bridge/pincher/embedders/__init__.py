"""Embedders turn a text into a vector. Importing this module loads neither numpy nor a model."""

import os

from cns_bridge.pincher.embedders.base import Embedder as Embedder
from cns_bridge.pincher.embedders.base import EmbedderError as EmbedderError
from cns_bridge.pincher.embedders.base import Kind as Kind
from cns_bridge.pincher.embedders.base import TooLongError as TooLongError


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
