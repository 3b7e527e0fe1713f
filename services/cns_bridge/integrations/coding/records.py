"""state/hooks/setups.json: which client is set up in which project, and how. Hooks read it, so this is light.

The folder that a client runs in decides its name, since it may also load the files of another project: those of a
folder above it, or of its repository's main checkout.
"""

import os

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import HomeError

FORMAT = RecordFormat(dict)  # version 1 has neither `tools` nor `memory`, whose defaults fit it


class Record:
    """`tools` is false for hooks alone, and `memory` is false if nothing of a conversation is to be kept."""

    def __init__(self, client: str, project: str, name: str, tools: bool = True, memory: bool = True) -> None:
        self.client, self.project, self.name = client, project, name
        self.tools, self.memory = tools, memory


def file_in(home: str | os.PathLike[str]) -> str:
    return f"{home}/state/hooks/setups.json"


def every(home: str | os.PathLike[str]) -> list[Record]:
    try:
        return [Record(**one) for one in FORMAT.read(file_in(home))["setups"]]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError) as error:
        problem = f"{file_in(home)} cannot be read ({error})"
        raise HomeError(f"{problem}; delete it, and repeat each 'cns setup'") from None


def around(home: str | os.PathLike[str], client: str, folder: str) -> Record | None:
    """The set-up of `folder`, or of the nearest folder above it in the same working tree."""
    projects = {one.project: one for one in every(home) if one.client == client}
    folder = os.path.realpath(folder)
    while folder not in projects:
        if folder == os.path.dirname(folder) or os.path.exists(f"{folder}/.git"):
            return None
        folder = os.path.dirname(folder)
    return projects[folder]


def keeps_memory(home: str | os.PathLike[str], client: str, folder: str, name: str) -> bool:
    """Outside every project, as in a worktree that is not set up, one refusal under that name is enough."""
    if record := around(home, client, folder):
        return record.memory
    return all(one.memory for one in every(home) if (one.client, one.name) == (client, name))
