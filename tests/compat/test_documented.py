"""Every module, name, command and flag that a release's docs show is still there."""

from pkgutil import resolve_name

import click

from cns_bridge import connect
from cns_bridge.cli.app import cns
from tests.support import ROOT


def flags_of(words):
    command = cns
    for word in words:
        command = command.get_command(click.Context(command), word)
        assert command, f"there is no 'cns {' '.join(words)}'"
    return {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}


def test_nothing_that_the_docs_show_is_missing(tmp_path):
    lines = (ROOT / "tests/data/documented.txt").read_text().splitlines()[1:]
    missing = []
    with connect("scout", tmp_path / "home") as agent:
        for line in lines:
            owner, _, names = line.partition(":")
            program, *words = owner.split()
            if program == "cns":
                missing += [(owner, flag) for flag in set(names.split()) - flags_of(words)]
            else:
                found = agent if owner == "connect()" else resolve_name(owner)
                missing += [(owner, name) for name in names.split() if not hasattr(found, name)]
    assert missing == []
