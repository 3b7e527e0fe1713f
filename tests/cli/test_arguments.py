"""What is typed, and what is printed, means what a person takes it to mean."""

import re

import pytest

from cns_bridge import BounceError
from tests.support import PATIENCE


@pytest.mark.parametrize(("piped", "sent"), [("report\n", "report"), ("", "-"), ("\n", "")])
def test_a_dash_is_standard_input_if_there_is_any(shared_bus, piped, sent):
    desk = shared_bus.newcomer("desk")
    shared_bus.cns("send", desk.agent_id, "-", "--as", desk.agent_id, input=piped)
    assert desk.receive(PATIENCE).text == sent


def test_a_folder_on_another_host_is_refused(bus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments in (
        ("invite", "rover", "--dir", "host:/path"),
        ("invite", "rover", "--dir", r"\\host\share"),
        ("add", "rover", "--inbox", "me@host:in", "--outbox", "out"),
    ):
        assert "on another host" in bus.cns("agent", *arguments, code=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    bus.cns("agent", "invite", "rover", "--dir", "./odd:name")
    assert (tmp_path / "odd:name" / "rover").is_dir()


def test_a_printed_time_says_its_zone(routing):
    with pytest.raises(BounceError, match="no agent"):
        routing.connect("scout").ask("nobody", "hello", timeout=PATIENCE)
    for command in ("tail --once", "dead list", "ledger search"):
        shown = routing.cns(*command.split(), env={"TZ": "AKST9"}).stdout
        assert set(re.findall(r"\d\d:\d\d:\d\d (\w*)", shown)) in ({"AKST"}, {"UTC"}), shown
