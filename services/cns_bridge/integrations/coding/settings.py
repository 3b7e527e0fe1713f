"""`cns hooks install`: Claude Code's hooks alone, under one fixed name, in a project's .claude/settings.json."""

from pathlib import Path

from cns_bridge.bus.home import Home
from cns_bridge.integrations.coding.clients.claude import CLIENT
from cns_bridge.integrations.coding.setup.files import changes_for
from cns_bridge.integrations.coding.setup.parts import Part
from cns_bridge.integrations.coding.setup.plan import Plan


def settings_file(project: Path) -> Path:
    return (project / ".claude" / "settings.json").resolve()


def install(project: Path, home: Path, name: str) -> None:
    for change in changes_for([_part(project, Home(home), name)]):
        change.write()


def remove(project: Path) -> int:
    """Returns how many hooks it removed."""
    changes = changes_for([_part(project, Home(), "").emptied()])
    for change in changes:
        change.write()
    return sum(len(edit.value.get("hooks", [edit.value])) for change in changes for edit in change.edits)


def _part(project: Path, home: Home, name: str) -> Part:
    return CLIENT.hooks_in(Plan(None, project, home, name), "settings.json")
