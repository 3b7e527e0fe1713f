"""A person with an empty HOME and one project, and the clients that they start there."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from math import inf
from pathlib import Path

import psutil

from cns_bridge.bus.presence import instances
from tests.integrations.coding.real import isolation
from tests.integrations.coding.real.model import Model
from tests.integrations.coding.real.programs import PROGRAMS
from tests.support import PATIENCE, until

SLOW = 1.5 * PATIENCE  # a client can take over a minute to start on a busy machine


class DroppedKeyError(Exception):
    """The client missed what was typed at it. tox.ini reruns a test for this alone."""


class Workplace(ExitStack):
    def __init__(self, bus, folder):
        super().__init__()
        assert isolation.is_offline(), "the clients run only under 'python -m tests.integrations.coding.real'"
        self.bus, self.folder = bus, folder
        self.user, self.project = folder / "user", folder / "project"
        for path in (self.user, self.project, folder / "tmp"):
            path.mkdir()
        node = Path(shutil.which("node")).parent
        self.env = {
            "HOME": str(self.user),
            "PATH": f"{isolation.PROGRAMS}:{node}:/usr/bin:/bin",
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        for program in PROGRAMS.values():
            program.prepare(self.user, self.project)
        self._runs = 0

    def cns(self, *arguments, **options):
        """The command, as this person runs it."""
        elsewhere = {"CLAUDE_CONFIG_DIR": "", "CODEX_HOME": ""}
        return self.bus.cns(*arguments, env={"HOME": str(self.user), **elsewhere}, **options)

    def set_up(self, client, name, *more):
        return self.cns("setup", client, "--as", name, "--project", self.project, *more)

    def headless(self, client, prompt, *more):
        return self._start(Headless, client, prompt, more)

    def terminal(self, client, *more, model=None):
        return self._start(Terminal, client, None, more, model)

    def new_model(self):
        model = Model()
        self.callback(model.close)
        return model

    def mail(self, to, text, sender="ann"):
        """Returns the packet's id once it is in the inbox, so the agent must not be waiting to take it."""
        inbox = self.bus.record(to).inbox
        before = set(inbox.glob("[0-3]*"))
        packet = self.bus.connect(sender).send(message=text, destination_id=to)
        until(lambda: set(inbox.glob("[0-3]*")) - before)
        return packet.header.packet_id

    def agent(self, name):
        """The agent's row of `cns status`."""
        return next(row for row in self.bus.json("status")["agents"] if row["name"] == name)

    def instance(self, name):
        return instances.read(self.bus.path, name)

    def is_idle(self, name):
        return instances.profile(self.bus.path, name)["activity"] == "idle"

    def warnings(self):
        """What the hooks have logged."""
        log = self.bus.home.logs / "hooks.log"
        return log.read_text() if log.exists() else ""

    def _start(self, kind, client, prompt, more, model=None):
        self._runs += 1
        model, program = model or self.new_model(), PROGRAMS[client]
        run = kind(self, program, model, self.folder / f"run-{self._runs}")
        run.start(program.command(model.url, prompt, more), {**self.env, **program.environment(model.url)})
        self.callback(run.kill)
        return run


class Run:
    """One client, with a model of its own. `request` is what the model was asked last."""

    def __init__(self, place, program, model, path):
        self.place, self.program, self.model, self._path = place, program, model, path
        self.request = self.process = None

    def wait_for(self, condition, every=0.01):
        try:
            return until(condition, SLOW, every)
        except AssertionError as error:
            asked = [request.news[-500:] for request in self.model.pending]
            raise AssertionError(
                f"{error}\nunanswered: {asked}\n{self.place.warnings()}{self.screen()}"
            ) from None

    def asked(self, having=""):
        """Waits for the next request to the model, and returns its news."""

        def next_request():
            assert self.is_alive(), "the client has ended"
            return self.model.take(having)

        self.request = self.wait_for(next_request)
        return self.request.news

    def say(self, text="Done."):
        """The model ends its turn."""
        self.request.say(text)

    def shell(self, line, having=""):
        """The model runs a command. Returns the news of the next request."""
        self.request.call(*self.program.shell(line))
        return self.asked(having)

    def tool(self, name, having="", **arguments):
        """The model calls a tool of `cns mcp`. Returns the news of the next request."""

        def result():
            self.request.call(*self.program.tool(name, arguments))
            return "No such tool available" not in self.asked(having)  # Claude Code is still connecting

        self.wait_for(result, every=0.5)
        return self.request.news

    def subagent(self, brief):
        """The model starts a subagent, whose first request becomes `request`."""
        self.request.call(*self.program.subagent(brief))
        return self.asked(brief)

    def is_alive(self):
        with suppress(psutil.NoSuchProcess):
            return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        return False

    def kill(self):
        """SIGKILL, for the client and all that it started."""
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        until(lambda: not self.is_alive())


class Headless(Run):
    def start(self, command, env):
        with self._path.open("wb") as output:
            self.process = psutil.Popen(
                command,
                env=env,
                cwd=self.place.project,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def screen(self):
        return self._path.read_text(errors="replace")

    def exit_code(self):
        self.wait_for(lambda: self.process.poll() is not None)
        return self.process.returncode


class Terminal(Run):
    def start(self, command, env):
        self._env = env
        size = "-x", "160", "-y", "50"
        self._tmux("-f", os.devnull, "new-session", "-d", *size, "-c", self.place.project, "env", *command)
        self.process = psutil.Process(int(self._tmux("display-message", "-p", "#{pane_pid}")))

    def screen(self):
        return self._tmux("capture-pane", "-p")

    def shows(self, text):
        self.wait_for(lambda: text in self.screen(), every=0.1)

    def ready(self):
        self.shows(self.program.ready)
        return self

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def interrupt(self):
        """Esc, which makes the client hang up on the model."""
        self.press("Escape")
        if self.program.name == "opencode":
            self._takes("the first Esc", lambda: "esc again" in self.screen())
            self.press("Escape")
        self._takes("Esc", self.request.is_abandoned)

    def enter(self, text):
        """Types a line that need not lead to a request to the model."""
        self.paste(text)
        self.press("Enter")
        self._takes(f"Enter after {text!r}", lambda: text not in self._line_at_cursor())

    def type(self, text):
        """A busy client may take Enter for part of the paste, so it is repeated until the model is asked."""
        self.paste(text)
        before, pressed = len(self.model.requests), -inf

        def was_sent():
            nonlocal pressed
            if len(self.model.requests) == before and time.monotonic() > pressed + 5:
                self.press("Enter")
                pressed = time.monotonic()
            return len(self.model.requests) > before

        self.wait_for(was_sent)

    def paste(self, text):
        """Waits until it shows, or an Enter that follows would be taken for part of it."""
        before = self.ready().screen().count(text)
        self._tmux("set-buffer", "--", text, ";", "paste-buffer", "-p")
        self._takes(f"the paste of {text!r}", lambda: self.screen().count(text) > before)

    def _takes(self, keys, has_answered):
        """`has_answered` looks only at the client's own answer, in which the bus has no part."""
        try:
            self.wait_for(has_answered, every=0.1)
        except AssertionError as error:
            assert self.is_alive(), "the client has ended"
            raise DroppedKeyError(f"{self.program.name} missed {keys}: {error}") from None

    def _line_at_cursor(self):
        row = self._tmux("display-message", "-p", "#{cursor_y}").strip()
        return self._tmux("capture-pane", "-p", "-S", row, "-E", row)

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self._path, *arguments]
        return subprocess.run(command, env=self._env, capture_output=True, text=True, timeout=SLOW).stdout
