"""cns reflex slot."""

from collections import Counter
from collections.abc import Sequence

import click

from cns_bridge.cli import render
from cns_bridge.cli.reflexes.access import stored
from cns_bridge.cli.reflexes.changing import change, report, tell, yes_option
from cns_bridge.cli.reflexes.teaching import send, settled
from cns_bridge.cli.session import Session, command
from cns_bridge.contracts.schemas import REFLEX_FORGET_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.operating import wording
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import Entry
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.text import one_line


def _show(session: Session, name: str | None) -> None:
    with stored(session) as store:
        entries = store.entries()
    sizes = Counter(entry.list for entry in entries)
    if name is not None:
        name = Names(sizes).spelling(name)
        if name not in sizes:
            raise CnsError(
                f"there is no list {name!r}{did_you_mean(name, sizes)}; to make one, give its values"
            )
        for entry in entries:
            if entry.list == name:
                text = entry.value if entry.spoken == entry.value else f"{entry.spoken}={entry.value}"
                session.report(entry.to_dict(), one_line(text, 2001))
    else:
        text = render.table(("LIST", "VALUES"), list(sizes.items())) if sizes else "There is no list yet."
        session.report_each(({"list": listed, "values": size} for listed, size in sizes.items()), text)


@command()
@click.argument("name", required=False)
@click.argument("values", metavar="[VALUE]...", nargs=-1)
@click.option("--remove", is_flag=True, help="Remove those values, or with none the whole list.")
@yes_option
def slot(session: Session, name: str | None, values: Sequence[str], remove: bool, yes: bool) -> None:
    """Add to a list of values for slots, or show it.

    SPOKEN=VALUE is another way to say a value. A VALUE of - reads them from standard input, one a line.

    \b
    Example:
      cns reflex slot area kitchen "living room" "lounge=living room"
    """
    if list(values) == ["-"]:
        values = [line for line in session.text(None).splitlines() if line.strip()] or [""]
    if remove:
        if name is None:
            raise click.UsageError("give the NAME of the list")
        report(session, change(session, REFLEX_FORGET_SCHEMA, {"list": name, "values": list(values)}, yes))
    elif name is not None and values:
        entries = settled(session, [("", Entry.parse(name, value)) for value in values])
        name = next(entry.list for entry in entries if isinstance(entry, Entry))
        taught = send(session, entries, yes)
        said = f"Gave the list {name} {wording.counted(len(values), 'value')}: {taught.said}."
        session.report({"list": name, "values": len(values), **taught.facts}, said)
        tell(session, taught)
    else:
        _show(session, name)
