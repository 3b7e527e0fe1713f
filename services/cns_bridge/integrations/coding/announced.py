"""Which mail an agent has been told of. It imports little, since it runs at every tool call."""

import json
import os


def shown_file(home: str, name: str) -> str:
    """Lists the files in the inbox that the agent has been told of, with a NUL between them."""
    return f"{home}/state/hooks/{name}.shown"


def has_new_mail(home: str, name: str) -> bool:
    with open(f"{home}/registry/{os.path.basename(name)}.json", "rb") as record:
        inbox = json.load(record)["inbox"] or f"{home}/bus/agents/{name}/inbox"
    waiting = {file for file in os.listdir(os.fsencode(inbox)) if file.endswith(b".uscp.json")}
    if waiting and os.path.exists(shown_file(home, name)):
        with open(shown_file(home, name), "rb") as shown:
            waiting.difference_update(shown.read().split(b"\0"))
    return bool(waiting)
