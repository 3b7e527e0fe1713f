"""The [[rules]] of cns.toml, tried in order and for a bounded time."""

import logging
from collections.abc import Sequence

from cns_bridge.runtime.settings.escalator import RuleSettings

log = logging.getLogger(__name__)

_SECONDS_EACH = 0.05
_MOST_TIMEOUTS = 4  # for one question, so that many slow patterns cannot hold up a deadline


class Rules:
    def __init__(self, rules: Sequence[RuleSettings]) -> None:
        self._rules = [(rule.compiled().search, rule) for rule in rules]
        self._reported: set[str] = set()

    def answer(self, text: str) -> tuple[str | None, str]:
        """The reply of the first rule found in the text; or None, and why."""
        slow = []
        for number, (search, rule) in enumerate(self._rules, 1):
            try:
                if search(text, timeout=_SECONDS_EACH):
                    return rule.reply, ""
            except (TimeoutError, MemoryError):
                slow.append(f"rules[{number}]")
                if rule.match not in self._reported:
                    self._reported.add(rule.match)
                    log.warning(
                        "rules[%d], %r, took too long on a question and was passed over", number, rule.match
                    )
                if len(slow) == _MOST_TIMEOUTS:
                    break
        return None, f"no rule matches ({', '.join(slow)} timed out)" if slow else "no rule matches"
