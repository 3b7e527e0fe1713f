"""A home's embedder and reflexes. Importing this module loads no numpy."""

import os
from typing import TYPE_CHECKING, cast, get_args

from cns_bridge.bus.home import Home
from cns_bridge.errors import SettingsError
from cns_bridge.pincher.choice import Choice, Wanted, choose, recorded
from cns_bridge.pincher.embedders import Embedder, load_embedder
from cns_bridge.runtime.settings import Settings
from cns_bridge.runtime.settings.pincher import PincherSettings

if TYPE_CHECKING:
    from cns_bridge.pincher.reflexes import Reflexes


def choose_embedder(home: Home, settings: PincherSettings, wanted: Wanted | None = None) -> Choice:
    """Chooses and records: as `wanted`, else as cns.toml says, else as $CNS_EMBEDDER does."""
    named = _named(settings, wanted)
    if named not in get_args(Wanted):
        raise SettingsError(f"CNS_EMBEDDER must be auto, minilm or hashed, not {named!r:.40}")
    folder = home.path / os.path.expanduser(settings.model_dir) if settings.model_dir else None
    return choose(home, cast(Wanted, named), folder)


def would_try_minilm(home: Home, settings: PincherSettings, wanted: Wanted | None = None) -> bool:
    """Whether `choose_embedder` would, so that the launcher can install what that takes."""
    named, earlier = _named(settings, wanted), recorded(home)
    if named == "auto" and earlier and not settings.model_dir:
        return earlier.kind == "minilm"
    return named != "hashed"


def _named(settings: PincherSettings, wanted: Wanted | None) -> str:
    return wanted or settings.embedder or os.environ.get("CNS_EMBEDDER") or "auto"


def embedder_of(home: Home, settings: Settings) -> Embedder:
    """The one on record, so that a reader matches as pincher does."""
    choice = recorded(home) or choose_embedder(home, settings.pincher)
    return load_embedder(choice.kind, choice.folder)


def open_reflexes(home: Home, settings: Settings, *, writer: bool = False) -> "Reflexes":
    """Only pincher is the writer. Anyone else gets the reflexes as they are now, and cannot change them."""
    from cns_bridge.pincher.reflexes import Reflexes
    from cns_bridge.pincher.store import Store, store_file

    if writer:
        choose_embedder(home, settings.pincher)
    embedder = embedder_of(home, settings)
    return Reflexes(
        Store(store_file(home), flush=settings.flushes, read_only=not writer),
        embedder=embedder,
        max_examples=settings.pincher.max_examples,
        max_reviews=settings.pincher.max_reviews,
        harmless=settings.harmless_actions,
        language=settings.pincher.language,
    )
