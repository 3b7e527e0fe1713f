"""The `cns` command. Each command's module is imported only when that command runs."""

import sys


def main() -> None:
    words = sys.argv[1:]
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in ("--home", "--as") else 1
    # A hook runs at every tool call and must never exit with 2, as click does on wrong usage.
    if words[at : at + 1] == ["hook"] and not {"-h", "--help"}.intersection(words):
        from cns_bridge.integrations.coding.entry import run

        sys.exit(run(words[:at] + words[at + 1 :]))
    from cns_bridge.cli.app import cns

    cns(prog_name="cns")
