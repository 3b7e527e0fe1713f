"""all-MiniLM-L6-v2 in int8, on one onnxruntime thread that never spins. It uses no network."""

import hashlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from tokenizers import Tokenizer

from cns_bridge.pincher.embedders import EmbedderError, Kind, TooLongError
from cns_bridge.pincher.embedders.hashed import Hashed
from cns_bridge.pincher.embedders.model_files import locate
from cns_bridge.protocol.text import one_line

MAX_TOKENS = 256
_UNREAD = regex.compile(r"[[\p{L}\p{So}]--\p{Latin}]", regex.V1)
_READ = regex.compile(r"\p{Latin}")


def _encoder(path: Path) -> Callable[[str], Any]:
    """Without the padding and truncation that the file asks for."""
    tokenizer: Any = Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
        return partial(tokenizer.compile().encode, padding=None, truncation=None)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return partial(tokenizer.encode)


class MiniLm:
    kind: Kind = "minilm"

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        model, tokenizer = locate(folder)
        # Unless this is set before the import, onnxruntime starts a thread that sends usage data to its maker.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.inter_op.allow_spinning", "0")
        options.log_severity_level = 4
        try:
            self._encode = _encoder(tokenizer)
            self._session = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
            self._inputs = {given.name for given in self._session.get_inputs()}
            self.width = len(self._meaning("ready"))
        except Exception as error:  # Both libraries raise plain Exception for a damaged file.
            raise EmbedderError(
                f"the model in {folder} cannot be loaded: {one_line(str(error), 200)}"
            ) from error
        with model.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(tokenizer.read_bytes()))
        self.name = f"minilm-1-{digest.hexdigest()[:12]}"
        self._spelling = Hashed(self.width)

    def embed(self, text: str) -> NDArray[np.float32]:
        if not text.strip():
            return np.zeros(self.width, np.float32)
        if text.isascii():
            return self._meaning(text)
        vector = self._meaning(text.encode("utf-8", "replace").decode())
        # To this English model all emoji are one token, and any two texts in another script are alike.
        # That share of a text is compared by its spelling instead.
        if unread := len(_UNREAD.findall(text)):
            share = unread / (unread + len(_READ.findall(text)))
            vector = (1 - share) * vector + share * self._spelling.embed(text)
            vector /= np.linalg.norm(vector)
        return vector

    def knows(self, word: str) -> bool:
        """Whether it is a whole word of the model's vocabulary. The shortest are as often foreign, or abbreviations."""
        return len(word) > 3 and word.isascii() and word.isalpha() and len(self._encode(word).ids) == 3

    def _meaning(self, text: str) -> NDArray[np.float32]:
        # One text a call, unpadded: the quantised model's output depends on the rest of the batch.
        tokens = self._encode(text).ids
        if len(tokens) > MAX_TOKENS:
            raise TooLongError(f"the text is too long: {len(tokens)} tokens, and the limit is {MAX_TOKENS}")
        ids = np.array([tokens], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        vector: NDArray[np.float32] = states[0].sum(axis=0)
        return vector / np.linalg.norm(vector)
