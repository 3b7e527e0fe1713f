"""The running guardian, `cns mood` and the example."""

import json
import signal
import subprocess
import sys

from tests.guardian.mood.talk import PANIC
from tests.support import CNS, PATIENCE, ROOT, until


def test_a_panic_rings_once_and_shows_everywhere(bus):
    human = bus.start("transport", "guardian").connect("human")
    bus.record("bridge")
    for number, cry in enumerate(PANIC[:3]):
        bus.connect(f"agent-{number}").send(message=cry, destination_id="bridge")
    assert human.receive(PATIENCE).body.message.startswith("Fleet-wide panic: 3 agents")
    assert bus.metric("guardian", 'cns_mood_dial{dial="panic"}') > 0.5
    assert "the bus is panicking" in bus.cns("mood").stdout

    bus.kill("guardian")
    bus.start("guardian")
    until(lambda: bus.metric("guardian", "cns_mood_agents") == 3)
    answer = human.ask("guardian", schema="cns/mood/v1", timeout=PATIENCE).body.data
    assert answer["dials"]["panic"] == bus.json("mood")["dials"]["panic"]
    assert bus.metric("guardian", 'cns_mood_rings_total{kind="panic"}') == 0
    assert human.receive() is None

    example = [sys.executable, ROOT / "examples" / "bus_temperature.py", "--once"]
    assert "panicking" in subprocess.check_output(example, env=bus.env, text=True, timeout=PATIENCE)


def test_watch_follows_the_traffic(routing):
    watcher = routing.spawn(CNS, "mood", "--watch", "--json", "--every", 0.1, stdout=subprocess.PIPE)
    assert json.loads(watcher.stdout.readline())["handshake_kind"] == "silent"
    routing.connect("cook").send(message="Lovely soup, thanks", destination_id="human")
    until(lambda: json.loads(watcher.stdout.readline())["dials"]["mood"] > 0.5)
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(PATIENCE) == 0


def test_files_need_no_home_and_a_bad_one_is_named(bus, tmp_path):
    folder, homeless = tmp_path / "mail", {"CNS_HOME": str(tmp_path / "none")}
    folder.mkdir()
    assert "no files" in bus.cns("mood", folder, code=1).stderr
    (folder / "a.md").write_text("From: cook\n\nLovely soup, thanks", encoding="utf-16")
    (folder / "b.json").write_text('{"source": "bosun", "body": "A good watch, all calm"}')
    reading = bus.json("mood", folder, env=homeless)
    assert (reading["agents"], len(reading["dials"])) == (2, 9)
    assert reading["dials"]["mood"] > 0.5
    (folder / "c.json").write_text('{"source": ')
    done = bus.cns("mood", folder, code=1)
    assert "c.json: not valid JSON at line 1" in done.stderr
    assert "2 messages from 2 agents" in done.stdout
