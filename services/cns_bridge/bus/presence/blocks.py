"""What a coding agent waits for its user to allow: state/instances/NAME.blocked, there only while it waits.

Most clients give no event when their question is answered, so a block also says how to tell that it is over.
Every hook imports this, so it is light.
"""

import os
import re
from contextlib import suppress

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.presence import processes

_FORMAT = RecordFormat()


class Block:
    what = ""  # for people
    tool = subagent = ""  # which asked
    hook = ""  # the process that reported it
    command = ""  # the part of a shell command by which its process is known
    transcript, transcript_size, refusal = "", 0, ""  # text that the transcript gains if the answer is no

    def expect(self, command: str) -> None:
        """A client may quote a command anew, which leaves only its stretches without quotes as they were."""
        self.command = max((part.strip() for part in re.split(r"""['"\\\n]""", command)), key=len)[:200]

    def is_over(self, process: str) -> bool:
        """Whether the client in `process` runs the command by now, or has recorded a refusal."""
        if self.refusal:
            with suppress(OSError), open(self.transcript, "rb") as file:
                file.seek(self.transcript_size)
                if self.refusal.encode() in file.read():
                    return True
        return bool(self.command) and any(
            os.fsencode(self.command) in b" ".join(processes.arguments_of(processes.pid_of(one)))
            for one in processes.descendants(process)
            if processes.start_of(one) > processes.start_of(self.hook)
        )


def read(home: str | os.PathLike[str], name: str) -> Block | None:
    with suppress(OSError, ValueError):
        block = Block()
        vars(block).update(_FORMAT.read(_file(home, name)))
        return block
    return None


def names(home: str | os.PathLike[str]) -> list[str]:
    """Of the agents that have a block on record. It may be over."""
    with suppress(FileNotFoundError):
        files = sorted(os.listdir(f"{home}/state/instances"))
        return [file.removesuffix(".blocked") for file in files if file.endswith(".blocked")]
    return []


def write(home: str | os.PathLike[str], name: str, block: Block) -> None:
    _FORMAT.write(_file(home, name), vars(block), flush=False)


def clear(home: str | os.PathLike[str], name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_file(home, name))


def _file(home: str | os.PathLike[str], name: str) -> str:
    return f"{home}/state/instances/{name}.blocked"
