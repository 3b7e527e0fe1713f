"""An exported agent, called with the official JavaScript client."""

import json
import shutil
import subprocess

import pytest

pytest.importorskip("a2a")

from tests import npm
from tests.integrations.a2a.rig import HERE, TOKEN, export, start_worker
from tests.support import PATIENCE, need


@pytest.mark.languages
def test_it_sends_streams_answers_subscribes_and_cancels(bus, tmp_path):
    need("node", "npm")
    (tmp_path / "node_modules").symlink_to(npm.install(HERE / "package.json") / "node_modules")
    script = shutil.copy(HERE / "caller.mjs", tmp_path)
    start_worker(bus)
    command = ["node", script, f"{export(bus, 'planner').url}/planner/", TOKEN]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout)
    assert "TaskNotFound" in seen.pop("unknown") and "401" in seen.pop("wrongToken")
    assert seen == {
        "sent": ["TASK_STATE_COMPLETED", "hello"],
        "got": "TASK_STATE_COMPLETED",
        "listed": 1,
        "streamed": "abc",
        "streamEnd": "TASK_STATE_COMPLETED",
        "asked": ["TASK_STATE_INPUT_REQUIRED", "Which city?"],
        "resumed": ["TASK_STATE_COMPLETED", "Oslo"],
        "cancelled": "TASK_STATE_CANCELED",
        "subscriptionEnd": "TASK_STATE_CANCELED",
    }
