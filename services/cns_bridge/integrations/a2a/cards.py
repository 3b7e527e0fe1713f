"""An exported agent's card, made from what it says that it does."""

from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    HTTPAuthSecurityScheme,
    SecurityRequirement,
    SecurityScheme,
    StringList,
)
from a2a.utils.constants import PROTOCOL_VERSION_1_0, TransportProtocol

from cns_bridge import __version__
from cns_bridge.bus.home import Home
from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.bus.presence import instances
from cns_bridge.integrations.a2a.parts import encodable

_MODES = ["text/plain", "application/json", "*/*"]


def card_of(home: Home, name: str, url: str) -> AgentCard:
    sayings = _sayings_of(home, name) or {f"Answers what is asked of {name}.": name}
    return AgentCard(
        name=name,
        description=" ".join(sayings),
        version=__version__,
        supported_interfaces=[
            AgentInterface(
                url=url, protocol_binding=TransportProtocol.JSONRPC, protocol_version=PROTOCOL_VERSION_1_0
            )
        ],
        capabilities=AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={
            "bearer": SecurityScheme(http_auth_security_scheme=HTTPAuthSecurityScheme(scheme="Bearer"))
        },
        security_requirements=[SecurityRequirement(schemes={"bearer": StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=[AgentSkill(id=who, name=who, description=does, tags=[name]) for does, who in sayings.items()],
    )


def _sayings_of(home: Home, name: str) -> dict[str, str]:
    """Each description, and who gave it first. For a pool with none of its own, those of its members."""
    if own := instances.read(home.path, name).does:
        return {encodable(own): name}
    sayings: dict[str, str] = {}
    for one in instances.every(home.path):
        if one.does and name in readable_pools_of(home.path, one.name):
            sayings.setdefault(encodable(one.does), one.name)
    return sayings
