"""cns reload. One supervised bus is shared, and each test writes the whole of cns.toml."""

import json
import os
import signal
import threading

import pytest

from cns_bridge.bus.home.tables import load_table
from cns_bridge.errors import SettingsError
from cns_bridge.runtime import roster
from cns_bridge.runtime.reloads.asking import reload
from cns_bridge.runtime.reloads.changes import change_between
from cns_bridge.runtime.settings import Settings
from tests.nmi.rig import action, heard, held, pulse, send_pulse, starts
from tests.support import PATIENCE, Bus, is_alive, until

UPPER = '[agents.case]\nrun = ["tr", "a-z", "A-Z"]\n'
LOWER = '[agents.case]\nrun = ["tr", "A-Z", "a-z"]\n'
# An optional process that answers as "echo", while the home has a file of that name.
ECHO = """
from cns_bridge.runtime import roster
from cns_bridge.runtime.service import MailService
from cns_bridge.errors import SettingsError

class Echo(MailService):
    def __init__(self, context):
        if context.settings.poller.presence_seconds == 13:
            raise SettingsError("poller.presence_seconds is unlucky")
        super().__init__(context)

    def handle(self, claim):
        self.agent.reply(claim.packet, claim.packet.text)

def wanted(home, settings, others=roster.wanted):
    return others(home, settings) + (["echo"] if (home.path / "echo").exists() else [])

roster.OPTIONAL["echo"], roster.wanted = "sitecustomize:Echo", wanted
"""


def with_echo(bus):
    (bus.path.parent / "sitecustomize.py").write_text(ECHO)
    bus.env["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(bus.path.parent), os.environ.get("PYTHONPATH")])
    )
    return bus


@pytest.fixture(scope="module")
def supervised(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("reload") / "home") as bus:
        yield with_echo(bus).up()


@pytest.fixture
def up(supervised):
    yield supervised
    list(supervised.connect("human").poll())
    supervised.disconnect()
    (supervised.path / "go").unlink(missing_ok=True)


def write(bus, *tables, durability="process"):
    bus.home.settings_file.write_text("\n".join([f'durability = "{durability}"', *tables]))


def apply(bus, *tables):
    write(bus, *tables)
    return reload(bus.home, PATIENCE)


def says(bus, name, text):
    return bus.connect("scout").ask(name, text, timeout=PATIENCE).text


def pids(bus):
    return {state.name: state.pid for state in roster.states(bus.home)}


def test_changes_are_named_as_the_file_spells_them():
    old = {"agents": {"a.b": {"run": ["x"]}, "gone": {"run": ["x"]}}, "metrics": {"ports": {"nmi": 1}}}
    new = {"agents": {"a.b": {"run": ["y"]}}, "limits": {"max_nesting": 9}, "durability": "process"}
    change = change_between(load_table(Settings, old), load_table(Settings, new))
    assert change.applied == ["limits.max_nesting", 'agents."a.b".run', "agents.gone"]
    assert change.restart == ["durability", "metrics.ports.nmi"]
    assert (change.settings.durability, change.settings.limits.max_nesting) == ("disk", 9)


def test_agents_rules_and_actions_are_in_effect_on_return_and_no_process_restarts(up):
    before = pids(up)
    write(up, UPPER, '[[rules]]\nmatch = "ping"\nreply = "pong"', action("wave", "echo >> wave"))
    assert {"agents.case", "rules", "actions.wave"} <= set(up.json("reload")["applied"])
    assert (says(up, "case", "Ab"), says(up, "hermes", "ping")) == ("AB", "pong")
    up.connect("human").teach("wave", "wave hello", action="wave")
    up.cns("sense", "wave hello")
    assert starts(up, "wave") == 1
    assert apply(up, LOWER).applied == ["actions.wave", "agents.case.run", "rules"]
    assert says(up, "case", "Ab") == "ab"
    assert apply(up, LOWER).applied == []
    assert pids(up) == before


def test_limits_change_for_the_transport_and_for_services_that_stay(up):
    apply(up, UPPER)
    earlier = up.connect("earlier")
    apply(up, UPPER, "[limits]\nmax_packet_bytes = 4096")
    earlier.send(message="x" * 5000, destination_id="case")
    assert "max_packet_bytes = 4096" in heard(earlier).text
    apply(up, LOWER, "[limits]\nmax_packet_bytes = 4096")
    apply(up, LOWER)
    assert says(up, "case", "X" * 5000) == "x" * 5000


@pytest.mark.parametrize(
    ("fault", "named"),
    [("[actions.a]\nrun = ['x']\ntimout = 1", "actions.a.timout"), ("[agents.b]\nrun = []", "agents.b")],
)
def test_a_faulty_file_changes_nothing(up, fault, named):
    apply(up, UPPER)
    write(up, LOWER, fault)
    assert named in up.cns("reload", code=1).stderr
    assert says(up, "case", "Ab") == "AB" and not up.home.registry.has("b")


def test_a_service_that_dies_after_the_file_was_spoilt_comes_back_on_the_applied_settings(up):
    apply(up, UPPER)
    write(up, LOWER, "[nonsense]")
    os.kill(poller := pids(up)["poller"], signal.SIGKILL)
    until(lambda: not is_alive(poller))
    assert says(up, "case", "Ab") == "AB"


def test_what_needs_a_restart_is_named_each_time_and_the_rest_applies(up):
    write(up, LOWER, "[metrics.ports]\nnmi = 9", durability="disk")
    assert "Needs a restart of the services: durability, metrics.ports.nmi." in up.cns("reload").stdout
    assert says(up, "case", "Ab") == "ab"
    assert reload(up.home, PATIENCE).restart == ["durability", "metrics.ports.nmi"]


def test_a_job_in_hand_is_finished_by_the_old_command_before_the_new_one_begins(up):
    script = 'cd "$CNS_HOME"; echo >> job; until [ -e go ]; do sleep 0.05; done; echo old; touch ended'
    apply(up, f"[agents.slow]\nrun = {json.dumps(['sh', '-c', script])}")
    boss = up.connect("boss")
    for _ in range(2):
        boss.send(destination_id="slow")
    until(lambda: starts(up, "job"))
    apply(up, f"[agents.slow]\nrun = {json.dumps(['ls', 'ended'])}\ndirectory = '{up.path}'")
    (up.path / "go").touch()
    assert [heard(boss).text, heard(boss).text, starts(up, "job")] == ["old", "ended", 1]


def test_a_running_action_outlives_its_table_and_a_waiting_one_is_judged_anew(up):
    apply(up, held("lift", workers=1), '[nmi.bindings]\ninteract = "lift"')
    human = up.connect("human")
    first, second = (send_pulse(human, "interact") for _ in range(2))
    until(lambda: up.metric("nmi", "cns_actions_waiting") == 1 and starts(up, "lift"))
    apply(up, action("tap", "echo >> tap"), '[nmi.bindings]\ninteract = "tap"')
    assert (heard(human).header.correlation_id, starts(up, "tap")) == (second.id, 1)
    (up.path / "go").touch()
    answer = heard(human)
    assert answer.header.correlation_id == first.id and starts(up, "lift") == 1
    assert answer.data["fulfillment_status"] == pulse(human, "observe")["fulfillment_status"] == "Success"


def test_an_open_question_is_still_answered_and_a_new_tier_gets_the_next(up):
    apply(up)
    asker, human, small = up.connect("asker"), up.connect("human"), up.connect("small")
    asker.send("query", message="which way?", destination_id="hermes")
    question = heard(human)
    apply(up, '[tiers.small]\nagent = "small"')
    human.reply(question, "north")
    until(lambda: heard(asker).text == "north")
    small.reader.announce()
    asker.send("query", message="how far?", destination_id="hermes")
    small.reply(heard(small), "a mile", data={"confidence": 1})
    until(lambda: heard(asker).text == "a mile")


def test_schedules_and_the_rights_on_topics_change(up):
    clerk, gps = up.connect("clerk"), up.connect("gps")
    clerk.subscribe("boat.**")
    apply(
        up,
        '[topics."boat.**"]\npublishers = ["sounder"]',
        '[schedules.bell]\nevery = 1\nto = "gps"\nmessage = "ding"',
    )
    assert heard(gps).text == "ding"
    assert "schedules.bell" in apply(up, '[topics."boat.**"]\npublishers = ["sounder"]').applied
    list(gps.poll())
    gps.publish("boat.fix", "refused")
    assert heard(gps).is_bounce
    assert apply(up, '[topics."boat.**"]\npublishers = ["gps"]').applied == ['topics."boat.**".publishers']
    gps.publish("boat.fix", "allowed")
    assert heard(clerk).text == "allowed"


def test_a_new_trigger_fires_and_a_later_reload_does_not_fire_it_again(up):
    trigger = '[triggers.shallow]\ntopic = "depth"\nbelow = 2\naction = "horn"'
    sounder = up.connect("sounder")
    for tables in ((), (UPPER,)):
        apply(
            up,
            action("horn", "echo >> horn", allow=["sounder"]),
            trigger,
            "[pincher]\nmax_age = 600",
            *tables,
        )
        sounder.publish("depth", "1")
        sounder.ask("pincher", schema="cns/state/v1", timeout=PATIENCE)
        until(lambda: starts(up, "horn"))
    assert up.metric("pincher", 'cns_trigger_crossings_total{outcome="sent"}') == 1 == starts(up, "horn")


def test_every_stimulus_fires_once_while_the_settings_keep_changing(up):
    tables = action("blink", "echo >> blink", allow=["eye"]), "[pincher]\nmax_age = 600"
    apply(up, *tables)
    up.connect("human").teach("blink", "blink the light", action="blink")
    eye, done, schemas = up.connect("eye"), threading.Event(), []

    def stimulate():
        while not done.is_set():
            answer = eye.ask("pincher", "blink the light", intent="sense", timeout=PATIENCE)
            schemas.append(answer.body.schema)

    sensor = threading.Thread(target=stimulate)
    sensor.start()
    try:
        for nesting in range(40, 44):
            apply(up, *tables, f"[limits]\nmax_nesting = {nesting}")
    finally:
        done.set()
        sensor.join()
    assert len(set(schemas)) == 1 and starts(up, "blink") == len(schemas) > 4


def test_an_optional_process_runs_while_it_is_configured_and_its_refusal_undoes_a_reload(up):
    def listed():
        return [service["name"] for service in up.json("status")["services"]]

    write(up, UPPER)
    (up.path / "echo").touch()
    assert up.json("reload")["started"] == ["echo"]
    assert says(up, "echo", "hi") == "hi" and "echo" in listed()
    write(up, LOWER, "[poller]\npresence_seconds = 13")
    assert "poller.presence_seconds is unlucky" in up.cns("reload", code=1).stderr
    assert (says(up, "case", "Ab"), says(up, "echo", "hi")) == ("AB", "hi")
    write(up, UPPER)
    (up.path / "echo").unlink()
    assert up.json("reload")["stopped"] == ["echo"]
    assert "echo" not in listed() and not (up.home.state / "metrics/echo.json").exists()


def test_services_that_run_alone_reload_too(bus):
    assert reload(bus.home, PATIENCE).services == []
    with_echo(bus).start("transport", "poller")
    write(bus, UPPER)
    (bus.path / "echo").touch()
    done = bus.json("reload")
    assert done["services"] == ["transport", "poller"] and {"nmi", "echo"} <= set(done["not_running"])
    assert says(bus, "case", "Ab") == "AB"
    write(bus, "[limits]\nmax_nesting = 0")
    with pytest.raises(SettingsError, match=r"limits\.max_nesting"):
        reload(bus.home, PATIENCE)
    write(bus, LOWER)
    bus.running["poller"].send_signal(signal.SIGSTOP)
    with pytest.raises(TimeoutError, match="has not taken"):
        reload(bus.home, 0.1)
    bus.running["poller"].send_signal(signal.SIGCONT)
    until(lambda: says(bus, "case", "Ab") == "ab")
