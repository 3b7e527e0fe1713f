"""Which coding agent's shell this process runs in, so that `cns` there speaks as that agent.

Each client marks its shell's environment. The mark outlives the shell, and passes into a sandbox.
"""

import os

from cns_bridge.bus.presence import instances, processes
from cns_bridge.bus.presence.instances import Instance

_MARKS = {
    "claude": "CLAUDE_PID",
    "codex": "CODEX_THREAD_ID",
    "gemini": "GEMINI_CLI",
    "opencode": "OPENCODE_PID",
}


def owner(home: str | os.PathLike[str]) -> Instance | None:
    """None outside an agent's shell. Where one client has started another, it is the inner one."""
    marked = [client for client, variable in _MARKS.items() if os.environ.get(variable)]
    if not marked:
        return None
    known = [one for one in instances.every(home) if one.client in marked]
    if exact := [one for one in known if _has_started_this(one)]:
        return max(exact, key=lambda one: processes.start_of(one.process))
    # Its hooks have not run, or the system does not tell: the project's agent is the best answer.
    here = os.path.join(os.getcwd(), "")
    around = [
        one for one in known if one.base == one.name and here.startswith(f"{one.project or one.folder}/")
    ]
    return max(around, key=lambda one: len(one.project or one.folder), default=None)


def _has_started_this(instance: Instance) -> bool:
    if instance.client == "codex":  # a subagent has a thread of its own, in its parent's session
        return any(
            os.environ.get(key) in instance.sessions for key in ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
        )
    if instance.client == "gemini":  # its mark does not say which instance
        return instance.process in processes.ancestors()
    return instance.process.startswith(f"{os.environ[_MARKS[instance.client]]}:")
