"""Follows the mail that is on its way to one reader at some moment, until the reader has taken it all.

A packet only moves forwards, from an outbox to deferred mail to the inbox, so those are checked in that order.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox import filenames

# An agent that is not known to send what matters must not hold the wait up with a flood.
_STRANGERS_FILES = 32


def obstacles(
    home: Home, senders: Mapping[str, bool], reader: str, stays: Callable[[str], bool] = lambda name: False
) -> Iterator[str]:
    """Says what is waited for, each time that it is asked, and ends when nothing is.

    `senders` says of each whether it is known to matter. `stays` picks the files that the reader will not take.
    """
    unsent: list[Path] = []
    for name, is_known in senders.items():
        while (files := _outbox_of(home, name, is_known)) is None:
            yield f"the outbox of {name} is out of reach"
        unsent += files
    for file in unsent:
        while os.path.lexists(file):
            yield "the transport is behind"
    for folder in (home.deferred / reader, home.registry.get(reader).inbox):
        for file in list(_mail_in(folder)) if folder.is_dir() else ():
            while os.path.lexists(file) and not stays(file.name):
                yield f"{reader} is behind"


def _outbox_of(home: Home, name: str, is_known: bool) -> list[Path] | None:
    """The files to wait for, or None if they matter and cannot be listed."""
    if not home.registry.has(name):
        return []
    most = None if is_known else _STRANGERS_FILES + 1
    try:
        files = list(islice(_mail_in(home.registry.get(name).outbox), most))
    except OSError:
        return None if is_known else []
    return [] if len(files) == most else files


def _mail_in(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if filenames.is_mail(entry.name) and entry.is_file(follow_symlinks=False):
                yield folder / entry.name
