"""Which embedder a home uses, and why. Importing this module loads no numpy.

The choice is kept in state/pincher/embedder.json. A fetched model is copied to state/pincher/model/, so
that the home needs neither the network nor the hub's cache afterwards.
"""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.pincher.embedders import EmbedderError, Kind, load_embedder, model_files

Wanted = Literal["auto", "minilm", "hashed"]
_FORMAT = RecordFormat()


@dataclass(frozen=True)
class Choice:
    kind: Kind
    why: str
    folder: str | None = None


def recorded(home: Home) -> Choice | None:
    """The choice last made for this home, or None if there is none, or none that can be read."""
    try:
        record = _FORMAT.read(_record(home))
        choice = Choice(record["kind"], record["why"], record["folder"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None
    if isinstance(choice.folder, str) and choice.folder.endswith("/state/pincher/model"):
        own = home.state / "pincher" / "model"  # the home may have been moved or restored
        choice = replace(choice, folder=str(own)) if own.is_dir() else choice
    usable = choice.kind == "hashed" or (choice.kind == "minilm" and isinstance(choice.folder, str))
    return choice if usable else None


def choose(home: Home, wanted: Wanted = "auto", folder: str | os.PathLike[str] | None = None) -> Choice:
    """Makes and records the choice.

    "auto" keeps an earlier one, and otherwise takes MiniLM if it can be had. Asking for MiniLM, by name or
    with a folder, raises EmbedderError if it cannot, and leaves the record as it was.
    """
    if wanted not in ("auto", "minilm", "hashed"):
        raise EmbedderError(f"there is no embedder {wanted!r}; choose auto, minilm or hashed")
    earlier = recorded(home)
    choice = _decide(home, wanted, folder, earlier)
    if choice != earlier:
        home.state_of("pincher")
        _FORMAT.write(_record(home), asdict(choice))
    return choice


def _decide(
    home: Home, wanted: Wanted, folder: str | os.PathLike[str] | None, earlier: Choice | None
) -> Choice:
    if wanted == "hashed":
        return Choice("hashed", "it was asked for")
    if folder is not None:
        place = os.path.abspath(os.path.expanduser(folder))
        choice = Choice("minilm", f"the model is in {place}", place)
        if choice != earlier:
            load_embedder("minilm", place)
        return choice
    if earlier and (_is_present(earlier) if earlier.kind == "minilm" else wanted == "auto"):
        return earlier
    try:
        return _minilm(home)
    except EmbedderError as error:
        if wanted == "minilm":
            raise
        return Choice("hashed", str(error))


def _is_present(choice: Choice) -> bool:
    try:
        model_files.require_runtime()
        model_files.locate(choice.folder or "")
    except EmbedderError:
        return False
    return True


def _minilm(home: Home) -> Choice:
    model_files.require_runtime()
    own = home.state_of("pincher") / "model"
    choice = Choice("minilm", f"{model_files.REPOSITORY} was fetched from the model hub", str(own))
    if not _is_present(choice):
        source = model_files.fetch()
        load_embedder("minilm", source)
        own.mkdir(exist_ok=True)
        for path in model_files.locate(source):
            write_file(own / path.name, path.read_bytes())
    return choice


def _record(home: Home) -> Path:
    return home.state / "pincher" / "embedder.json"
