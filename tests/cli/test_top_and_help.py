"""cns top, completion, and the examples in --help."""

import os
import re
import subprocess

import click
from rich.cells import cell_len

from cns_bridge.cli.app import cns
from tests.support import CNS, until

TERMINAL = {"COLUMNS": "80", "LINES": "24", "FORCE_COLOR": "1", "TERM": "xterm-256color", "NO_COLOR": ""}
COLOUR = re.compile(r"\x1b\[(\d+;)*3[0-7]m")


def test_top_fits_and_shows_what_is_stuck(routing):
    for number in range(30):
        routing.record(f"agent-{number}-{'x' * 40}")
    human = routing.connect("human")
    routing.record("stuck")
    human.send_many(["日本語" * 50] * 30 + ["[bold]\x1b[2J"], destination_id="stuck", priority="critical")
    human.send(destination_id="nobody")
    until(lambda: routing.json("status")["dead_letters"])
    coloured = routing.cns("top", "--once", env=TERMINAL).stdout
    assert COLOUR.search(coloured) and "\x1b[2J" not in coloured
    assert not COLOUR.search(routing.cns("top", "--once", env=TERMINAL | {"NO_COLOR": "1"}).stdout)
    lines = re.sub(r"\x1b\[[\d;]*m", "", coloured).splitlines()
    assert len(lines) <= 24 and max(map(cell_len, lines)) <= 80
    assert "stopped: poller" in lines[1] and "unknown" in lines[3] and lines[4].endswith("Dead letters  1")
    assert lines[2].startswith("Stuck      stuck has 31 packets waiting and no reader")
    assert lines[8].split()[:3] == ["stuck", "stuck", "31"]
    assert any(r"[bold]\x1b[2J" in line for line in lines) and any("more" in line for line in lines)


def test_top_reads_reflexes_and_questions_from_their_services(routing):
    routing.start("pincher", "nmi", "escalator")
    routing.cns("reflex", "teach", "brace", "brace yourself")
    routing.cns("sense", "brace yourself")
    routing.cns("send", "hermes", "shall we sail?")
    until(lambda: (routing.json("top", "--once")["open_questions"] or {}).get("human") == 1)
    until(lambda: (routing.json("top", "--once")["reflexes"] or {}).get("count") == 1)
    until(lambda: "of 1 over the budget of 50 ms" in routing.cns("top", "--once").stdout)


def test_bash_completes_commands_and_agents(bus):
    bus.record("pilot")

    def complete(line):
        script = f'eval "$(cns completion bash)"; COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}; '
        script += '_cns_completion cns; echo "${COMPREPLY[@]}"'
        env = bus.env | {"PATH": f"{os.path.dirname(CNS)}:{os.environ['PATH']}"}
        return subprocess.check_output(["bash", "-c", script], env=env, text=True).split()

    assert complete("cns sta") == ["status"]
    assert complete("cns send pi") == ["pilot", "pincher"]
    assert complete("cns inbox --as pil") == complete("cns agent rotate pil") == ["pilot"]
    assert complete("cns send pilot --priority h") == ["high"]


def test_every_help_has_an_example():
    pending, seen = [("cns", cns)], 0
    while pending:
        path, command = pending.pop()
        context = click.Context(command)
        assert re.search(r"Examples?:\n.*cns ", command.get_help(context)), path
        seen += 1
        if isinstance(command, click.Group):
            pending += [
                (f"{path} {name}", command.get_command(context, name))
                for name in command.list_commands(context)
            ]
    assert seen > 50
