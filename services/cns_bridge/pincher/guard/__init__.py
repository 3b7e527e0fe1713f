"""The two judges of a sentence that `language` has read: `actions` is strict, and `opposites` guards the replies."""

from cns_bridge.pincher.guard.opposites import MAX_CHARACTERS, contradiction

__all__ = ["MAX_CHARACTERS", "contradiction"]
