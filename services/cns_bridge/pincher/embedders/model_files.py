"""Finds MiniLM's two files in a folder, or fetches them from the model hub. Imports nothing heavy."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from cns_bridge import _extras
from cns_bridge.errors import MissingExtraError
from cns_bridge.pincher.embedders import EmbedderError
from cns_bridge.protocol.text import one_line

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL = "onnx/model_quantized.onnx"
TOKENIZER = "tokenizer.json"
# Seconds for the hub to answer at all, and then for the download.
ANSWER_WITHIN = 5.0
FETCH_WITHIN = 600.0


def require_runtime() -> None:
    try:
        _extras.require("reflex", "MiniLM")
    except MissingExtraError as error:
        raise EmbedderError(str(error)) from None


def locate(folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The model and the tokenizer. The model may lie under onnx/, as on the hub, or beside the tokenizer."""
    root = Path(folder).expanduser()
    model = next((path for path in (root / MODEL, root / Path(MODEL).name) if path.is_file()), None)
    if model is None or not (root / TOKENIZER).is_file():
        raise EmbedderError(f"{root} must hold {MODEL} and {TOKENIZER}, from {REPOSITORY}")
    return model, root / TOKENIZER


def fetch() -> Path:
    """The model's folder in the hub's cache. The network is used only if the files are not there.

    The hub's client retries for minutes and cannot be interrupted, so it runs in a process of its own.
    That also keeps it out of the caller's memory.
    """
    if find_spec("huggingface_hub") is None:
        raise EmbedderError("fetching MiniLM needs huggingface_hub: pip install 'cns-bridge[reflex]'")
    command = [sys.executable, "-P", "-m", "cns_bridge.pincher.embedders.download"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=FETCH_WITHIN, check=False
        )
    except subprocess.TimeoutExpired:
        raise EmbedderError(f"fetching {REPOSITORY} took more than {FETCH_WITHIN:g} s") from None
    said = os.fsdecode(done.stdout or done.stderr).strip().rpartition("\n")[2]
    if done.returncode:
        raise EmbedderError(f"{REPOSITORY} could not be fetched: {one_line(said, 200)}")
    return Path(said)
