"""What an embedder is, and how it can fail."""

from __future__ import annotations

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
