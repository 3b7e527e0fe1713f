"""Types a page of the manual into one bash, as a reader would, and checks the output that it shows.

A page opts in with this line, under its title:

    <!-- typed by tests/docs -->

| In the page | What happens |
| --- | --- |
| A `console` block | Each `$ COMMAND` is run, and what it prints on both streams must be the lines below it |
| An `sh` block | It is run whole, with its output unchecked. Write files this way, with `cat >> FILE <<'END'` |
| Any other block, or one that follows `<!-- not typed -->` | Nothing |

Every command must succeed; show a failure as `$ COMMAND || echo $?`. In the output shown:

- `...` stands for any text within a line, and a line of only `...` for any number of lines.
- An id (a UUID, or its first 8 digits) stands for a real one, the same throughout the page. The real one is
  typed wherever a later command has it.
- A time with its date and zone, a delay such as `+2.5 s`, and the width of a gap between words may differ.

A command that only looks (`LOOKS`) is repeated until it shows what the page does, and one that ends in `&` is
given time to. Any other runs once, so have it wait, as `cns recv --wait 30` does.

The shell starts in an empty folder that is also `$HOME`, so the bus is `~/.cns` and nothing is running. `cns`,
`deploy/cns` and `python` are those under test, `examples/` is there, and the embedder is `hashed`. Background
jobs and every bus under that folder are stopped at the end.
"""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.docs.pages import tokens
from tests.support import CNS, PATIENCE, ROOT

OPT_IN = "<!-- typed by tests/docs -->"
OPT_OUT = "<!-- not typed -->"
LOOKS = re.compile(
    r"cns (inbox|status|jobs( \S+)?$|trace|ledger (search|summary)|\w+ (list|show)|reflex review$)"
)

ID = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{8}\b"
VARYING = [r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?: [A-Z]{3,5}| [-+]\d+)?", r"\+[\d.]+ (?:ms|s|min)\b", r" +"]
PIECE = re.compile("(" + "|".join([r"\.\.\.", ID, *VARYING]) + ")")


class Step(NamedTuple):
    command: str
    shown: list[str] | None


def steps(page):
    found, previous = [], ""
    for token in tokens(page):
        if token.type == "fence" and previous != OPT_OUT:
            if token.info == "sh":
                found.append(Step(token.content, None))
            elif token.info == "console":
                before, *entries = re.split(r"^\$ ", token.content, flags=re.MULTILINE)
                assert not before, f"output with no command: {before}"
                found += [Step(command, shown) for command, *shown in map(str.splitlines, entries)]
        previous = token.content.strip()
    return found


def match(shown, printed, ids):
    """`ids` (from the page's to the real ones) with those newly seen, or None if the output is not as shown."""
    names = []

    def pattern(piece):
        if piece == "...":
            return ".*"
        if re.fullmatch(ID, piece):
            names.append(piece[:8])
            return "([0-9a-f]{8})" + "[0-9a-f-]{28}" * (len(piece) > 8)
        return next((kind for kind in VARYING if re.fullmatch(kind, piece)), re.escape(piece))

    whole = "".join(
        r"(?:.*\n)*" if line.strip() == "..." else "".join(map(pattern, PIECE.split(line.rstrip()))) + r" *\n"
        for line in shown
    )
    found = re.fullmatch(whole, "".join(f"{line}\n" for line in printed.splitlines()))
    ids = dict(ids)
    if found and all(
        ids.setdefault(name, real) == real for name, real in zip(names, found.groups(), strict=True)
    ):
        return ids
    return None


class Terminal:
    def __init__(self, folder, patience=PATIENCE):
        self.folder, self.patience, self.ids, self.count = folder, patience, {}, 0
        self.home = folder / "reader"
        (self.home / "deploy").mkdir(parents=True)
        (self.home / "deploy" / "cns").symlink_to(CNS)
        (self.home / "examples").symlink_to(ROOT / "examples")
        env = {name: value for name, value in os.environ.items() if not name.startswith("CNS_")}
        env |= {"HOME": str(self.home), "CNS_EMBEDDER": "hashed", "COLUMNS": "120"}
        env["PATH"] = f"{Path(CNS).parent}{os.pathsep}{env['PATH']}"
        self.shell = subprocess.Popen(
            ["bash", "-O", "expand_aliases", "-o", "pipefail"],
            cwd=self.home,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )

    def type(self, step):
        command = re.sub(ID, lambda found: self.ids.get(found[0][:8], found[0]), step.command)
        looks, in_background = LOOKS.match(command), command.rstrip().endswith("&")
        deadline = time.monotonic() + self.patience
        code, output = self._run(command)
        while True:
            printed = output.read_text("utf-8")
            ids = self.ids if step.shown is None else match(step.shown, printed, self.ids)
            if code == 0 and ids is not None:
                self.ids = ids
                return
            shown = "\n".join(step.shown or ())
            assert (looks or in_background) and time.monotonic() < deadline, (
                f"$ {command}\n{printed}\nThe exit code was {code}, and the page shows:\n{shown}"
            )
            time.sleep(0.1)
            if looks:
                code, output = self._run(command)

    def _run(self, command):
        """The exit code of the last part that failed, or 0, and the file that takes the output."""
        self.count += 1
        script, output = self.folder / f"{self.count}.sh", self.folder / f"{self.count}.txt"
        script.write_text(f"{command}\n", "utf-8")
        run = f". {shlex.quote(str(script))} </dev/null >{shlex.quote(str(output))} 2>&1"
        print(f"_code=0; trap '_code=$?' ERR; {run}; echo $_code", file=self.shell.stdin, flush=True)
        return int(self.shell.stdout.readline()), output

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self.shell, suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)
        for settings in self.home.rglob("cns.toml"):
            subprocess.run([CNS, "down", "--home", settings.parent], capture_output=True, timeout=PATIENCE)
