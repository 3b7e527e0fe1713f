"""cns web."""

import click

from cns_bridge import _extras
from cns_bridge.cli.session import Session, command
from cns_bridge.errors import CnsError
from cns_bridge.protocol.names import HUMAN

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="0 is any. [default: 8377, or any if that is taken]",
)
no_open_option = click.option("--no-open", is_flag=True, help="Do not open a browser.")


def announce(session: Session, url: str) -> None:
    session.report({"url": url}, url)
    session.hint(f"Whoever has that address acts as {HUMAN}. Ctrl-C ends the console.")


@command()
@port_option
@no_open_option
def web(session: Session, port: int | None, no_open: bool) -> None:
    """Open the console: the fleet, and what needs you, in a browser.

    It listens on loopback, and prints its address with a token that is new at each start.

    \b
    Example:
      cns web --port 8377 --no-open
    """
    home = session.main_home
    if session.identity != HUMAN:
        raise CnsError(f"the console acts as {HUMAN}, not {session.identity}; run 'cns web --as {HUMAN}'")
    _extras.require("web", "cns web")
    from cns_bridge.integrations.console.server import serve

    serve(home, port, lambda url: announce(session, url), open_browser=not no_open)
