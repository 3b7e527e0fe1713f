"""A round trip to the transport, which shows whether it runs and accepts an agent's key."""

from cns_bridge.client.agent import Agent
from cns_bridge.client.policies import dead_letters, default_dead_letter_path
from cns_bridge.errors import BounceError, CnsError
from cns_bridge.protocol.ids import new_id


def greet(agent: Agent, message: str, timeout: float) -> bool:
    """Whether the transport answered in time. Raises CnsError if it refused the packet."""
    packet_id = new_id()
    try:
        agent.ask("transport", message, timeout=timeout, packet_id=packet_id)
    except BounceError as error:
        raise CnsError(f"the bus refused a packet from {agent.agent_id}: {error}") from None
    except TimeoutError:
        # The bounce for a wrong key is signed with the right one, so only the dead letter can tell.
        folder = dead_letters(agent.transport, default_dead_letter_path(agent.transport))
        if any(letter.id == packet_id for letter in folder.letters(agent.agent_id)):
            raise CnsError(
                f"the bus refuses this key of {agent.agent_id}; run 'cns agent invite' again on its host, "
                "and join with the new invitation"
            ) from None
        return False
    return True
