"""cns mcp."""

import signal

from cns_bridge import _extras
from cns_bridge.cli.session import Session, command
from cns_bridge.client.connection import connect


@command()
def mcp(session: Session) -> None:
    """Serve the bus to an MCP client, on standard input and output.

    The client acts as the agent named by --as, which is added if it is new.

    \b
    Example:
      cns mcp --as coder
    """
    # A KeyboardInterrupt would wait for the thread that reads standard input. Mail in hand is only claimed.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _extras.require("mcp", "cns mcp")
    import asyncio

    from cns_bridge.integrations.mcp.tools import Tools

    asyncio.run(Tools(connect(session.identity, session.location)).serve())
