"""cns mcp."""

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
    _extras.require("mcp", "cns mcp")
    import asyncio

    from cns_bridge.integrations.mcp.tools import Tools

    asyncio.run(Tools(connect(session.identity, session.location)).serve())
