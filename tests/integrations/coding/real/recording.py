"""Keeps a run's transcript for the unit tests, if CNS_TEST_TRANSCRIPTS names a folder.

Every line stays, with its marks. Paths are replaced, and the client's own long texts are left out.
"""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support import ROOT

_OURS = re.compile("Fridays|vendor|migration|staging cache|summary module|disk is full|one file|linter")
_SHORT, _LONG, _FEW = 100, 2000, 12
_BULK = "tools", "systemPrompt", "rendered", "resultDisplay", "permission_profile", "shape"


def keep(place, run):
    if folder := os.environ.get("CNS_TEST_TRANSCRIPTS"):
        client, instance = run.program.name, place.instance("coder")
        if client == "opencode":
            env = {**place.env, **run.program.environment(run.model.url)}
            with (place.folder / "export").open("wb") as file:
                command = "opencode", "export", instance.session
                subprocess.run(command, env=env, cwd=place.project, stdout=file, check=True)
            entries = json.loads((place.folder / "export").read_bytes())["messages"]
        else:
            entries = map(json.loads, Path(instance.transcript).read_bytes().splitlines())
        write(Path(folder, f"{client}.jsonl"), entries, place.folder)


def write(file, entries, workplace):
    def cleaned(value):
        if isinstance(value, dict):
            return {key: cleaned(inner) for key, inner in value.items() if key not in _BULK}
        if isinstance(value, list):
            return [cleaned(inner) for inner in value[:_FEW]]
        if not isinstance(value, str):
            return value
        value = value.replace(str(workplace), "/example").replace(str(ROOT), "/opt/cns")
        value = value.replace(re.sub(r"[\W_]", "-", str(workplace)), "-example")
        value = re.sub(r"((?:\d{5} ){3})(?:\d{5} )+", r"\1", value)
        if len(value) > (_LONG if _OURS.search(value) else _SHORT):
            return "".join(re.findall(r"^<[\w-]+>", value)) + "(left out)"
        return value

    file.write_text("".join(f"{json.dumps(cleaned(entry))}\n" for entry in entries))
