"""Installs the extras that `cns ARGS` is about to need. deploy/cns runs it first, with the Python of .venv.

It never stops the command, which says for itself what is missing. Standard input and output are left alone,
since they may carry a protocol.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cns_bridge import _extras
from cns_bridge.errors import CnsError

# Service -> the extra that its settings may call for
SERVICES = {"pincher": "reflex", "poller": "model"} | {
    name: name for name in ("link", "mqtt", "wyoming", "a2a")
}


def needed_by(arguments: list[str]) -> Iterator[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for option in ("--home", "--as", "--embedder"):
        parser.add_argument(option)
    given, rest = parser.parse_known_args(arguments)
    if "--help" in rest or "-h" in rest:
        return
    match [word for word in rest if not word.startswith("-")]:
        case ["mcp" | "web" as command, *_]:
            yield command
        case ["setup", *_] if "--remove" not in rest:
            yield "mcp"  # ahead of time, since a client would not wait for it
        case ["up" | "reload", *_]:
            yield from configured(given.home)
        case ["run", service, *_]:
            yield from configured(given.home) & {SERVICES.get(service)}
        case ["init" | "reflex", *_]:
            yield from configured(given.home, given.embedder) & {"reflex"}
        case ["demo", *_]:
            with tempfile.TemporaryDirectory() as new_home:
                yield from configured(new_home)
            if "--web" in rest:
                yield "web"


def configured(path: str | None, embedder: str | None = None) -> set[str]:
    """The extras that the services of a home need. It need not exist yet."""
    from cns_bridge.bus.home import Home
    from cns_bridge.pincher.homes import would_try_minilm
    from cns_bridge.runtime import roster
    from cns_bridge.runtime.settings import Settings, settings_of

    home = Home(path)
    if home.is_joined:
        return set()
    settings = settings_of(home) if home.exists else Settings()
    extras = {SERVICES[name] for name in roster.wanted(home, settings) if name in roster.OPTIONAL}
    if settings.models:
        extras.add("model")
    if would_try_minilm(home, settings.pincher, embedder):
        extras.add("reflex")
    return extras


def is_installed(extra: str) -> bool:
    """By the list that make_venv.py keeps too, since the modules are there before an installation is whole."""
    listed = Path(sys.prefix, "extras")
    names = listed.read_text().split() if listed.exists() else []
    return (extra in names or "all" in names) and not _extras.missing(extra)


def main() -> None:
    with suppress(argparse.ArgumentError, CnsError, OSError):
        for extra in sorted(needed_by(sys.argv[1:])):
            if not is_installed(extra):
                print(
                    f"This needs the '{extra}' extra; installing it in {sys.prefix}.",
                    file=sys.stderr,
                    flush=True,
                )
                subprocess.run([Path(sys.prefix, "add-extra"), extra], check=False)


if __name__ == "__main__":
    main()
