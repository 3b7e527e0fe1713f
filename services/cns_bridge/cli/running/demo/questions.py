"""The tour of the escalator: a rule, a model, a person, and an answer that becomes a reflex."""

import json
from typing import Any

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
[[rules]]
match = "(?i)^ping$"
reply = "pong"

[tiers.small]
agent = "almanac"
max_tokens_per_hr = 10000

[agents.almanac]
run = ["sh", "-c", '''
case "$(cat)" in
  *"high tide"*) echo '{"message": "at 14:20", "confidence": 0.9, "tokens_used": 12}' ;;
  *floorboards*) echo '{"message": "pump it out", "action": "pump", "confidence": 0.9, "tokens_used": 15}' ;;
  *) echo '{"message": "perhaps the harbour master", "confidence": 0.3, "tokens_used": 9}' ;;
esac''']
"""

_STIMULUS = "who keeps the spare key to the boathouse"
_ANSWER = "the bosun has it"


def tour(stage: Stage) -> None:
    stage.explain("A question to hermes climbs only as far as it must. A rule in cns.toml answers this one.")
    stage.cns("ask", "hermes", "ping", expect="pong")

    stage.explain('Next comes the small model. Here a shell script, "almanac", stands in for one.')
    stage.cns("ask", "hermes", "when is high tide?", expect="14:20")

    stage.explain("A sensor reports something that no reflex knows. The model is unsure, so you are asked.")
    stage.cns("agent", "add", "gangway", shown=False)
    stage.cns("send", "pincher", _STIMULUS, "--intent", "sense", "--as", "gangway")
    stage.cns("recv", "--wait", "30", "--as", "gangway", expect="novel", shown=False)
    stage.cns("inbox", expect="perhaps the harbour master", retry=True)
    stage.cns("questions", "--answer", listed(stage, _STIMULUS, "questions")["id"][:8], _ANSWER)
    stage.cns("recv", "--wait", "30", "--as", "gangway", expect=_ANSWER)

    stage.explain("Your answer is proposed as a reflex. Once you approve it, no model or person is needed.")
    stage.cns("reflex", "review", expect=_ANSWER, retry=True)
    stage.cns("reflex", "review", "--confirm", listed(stage, _STIMULUS, "reflex", "review")["id"][:8])
    stage.cns("sense", _STIMULUS, "--as", "gangway", expect=_ANSWER)
    stage.cns("ask", "hermes", _STIMULUS, expect=_ANSWER)


def listed(stage: Stage, stimulus: str, *command: str) -> Any:
    """The line about a stimulus in a command's list."""
    lines = stage.cns(*command, "--json", expect=stimulus, shown=False).splitlines()
    return json.loads(next(line for line in lines if stimulus in line))
