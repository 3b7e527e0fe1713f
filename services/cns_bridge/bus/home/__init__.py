"""A home: its layout, settings, keys and registry of agents."""

from cns_bridge._moved import keep_old_names

keep_old_names(__name__)

TYPE_CHECKING = False
if TYPE_CHECKING:  # loaded on first use, since `Home` needs the other modules here
    from cns_bridge.bus.home.home import Home as Home
