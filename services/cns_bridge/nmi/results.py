"""What an action reports, whether it is a command, an agent or a Python function."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from cns_bridge._native import parser
from cns_bridge.contracts.telemetry import Status
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.text import decode_text, one_line
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.workers.process import run_command

_REASON_KEPT = 1000
_SAY_KEPT = 4000
_VERDICTS = {
    word: (status, phrase)
    for words, status, phrase in (
        (("blocked", "reroute", "re_route"), Status.REROUTE, "its way is blocked"),
        (("partial", "partialsuccess", "partial_success"), Status.PARTIAL_SUCCESS, "it did only a part"),
        (("failed", "failure", "error"), Status.FAILURE, "it failed"),
    )
    for word in words
}


@dataclass(frozen=True)
class ActionResult:
    """`data` becomes sensor data. `may_have_run` marks a failure that leaves the effect unknown."""

    status: Status = Status.SUCCESS
    reason: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    may_have_run: bool = False
    say: str | None = None

    @classmethod
    def reported(cls, output: Any) -> Self:
        """Reads `status`, `blocked`, `reason` and `say` from an object. Any other value is kept as `output`."""
        if not isinstance(output, Mapping):
            return cls(data={} if output is None else {"output": output}, say=_words(output))
        say = _words(output.get("say"))
        word = "blocked" if output.get("blocked") is True else str(output.get("status"))[:40].lower()
        if word not in _VERDICTS:
            return cls(data=output, say=say)
        status, phrase = _VERDICTS[word]
        detail = f": {one_line(str(output['reason']), _REASON_KEPT)}" if output.get("reason") else ""
        return cls(status, f"it reports that {phrase}{detail}", output, say=say)

    @classmethod
    def printed(cls, output: bytes, limits: Limits) -> Self:
        """Reads JSON: the whole output, or else its last line, as after a program's own log."""
        text = decode_text(output, errors="replace").strip()
        for candidate in (text, text.rpartition("\n")[2]):
            try:
                value = parser.loads(candidate.encode(errors="replace"), limits.max_nesting)
            except PacketError:
                continue
            if candidate is text:
                result = cls.reported(value)
                return result if isinstance(value, dict | list | str) else replace(result, say=_words(text))
            if isinstance(value, dict):
                return cls.reported({"output": text.rpartition("\n")[0].strip(), **value})
        return cls.reported(text or None)


def _words(value: Any) -> str | None:
    is_speech = isinstance(value, str | int | float) and not isinstance(value, bool)
    return (str(value).strip()[:_SAY_KEPT] or None) if is_speech else None


def run_action(
    action: ActionSettings,
    request: Mapping[str, Any],
    timeout: float,
    limits: Limits,
    *,
    environment: Mapping[str, str] | None = None,
    cancel: Callable[[], bool] = lambda: False,
    group: int | None = None,
) -> ActionResult:
    """Runs the action's command with `request` as one line of JSON on its standard input, and waits."""
    assert action.run
    outcome = run_command(
        action.run,
        json.dumps(request).encode() + b"\n",
        timeout=timeout,
        max_output=limits.max_packet_bytes,
        environment=environment,
        directory=action.directory,
        cancel=cancel,
        group=group,
    )
    result = ActionResult.printed(outcome.stdout, limits)
    # A program may well exit with an error when it finds its way blocked.
    if not outcome.problem or (result.status == Status.REROUTE and not outcome.cut_short):
        return result
    # What it printed on the way to failing may well be "unlocked".
    say = None if outcome.cut_short else _words(result.data.get("say"))
    return ActionResult(Status.FAILURE, outcome.reason, result.data, outcome.cut_short, say)
