import random
from datetime import UTC, datetime, timedelta

import pytest

from cns_bridge.errors import PacketError
from cns_bridge.operating.agenda import agenda
from cns_bridge.transport.later.delayed import Window
from tests.support import until
from tests.transport.later.passing import let_pass


def send(post, message, sender="ann", **keywords):
    return post.bus.connect(sender).send(message=message, destination_id="bob", **keywords)


def waiting(post):
    return [item["message"] for item in agenda(post.bus.home)]


def after(post, seconds):
    post.stop()
    let_pass(post.bus.home, seconds)
    post.step()
    post.drain()


def test_each_comes_at_its_time_and_once_though_it_is_sent_again(post):
    at = datetime.now(UTC) + timedelta(hours=2)
    for _ in range(2):
        send(post, "by the clock", at=at, packet_id="clock")
        send(post, "in an hour", delay=3600, packet_id="hour")
    send(post, "soon", delay=0.05)
    post.until(lambda: post.messages("bob"))
    assert (post.messages("bob"), waiting(post)) == (["soon"], ["in an hour", "by the clock"])
    after(post, 3500)
    assert post.messages("bob") == ["soon"]
    after(post, 200)
    assert post.messages("bob") == ["soon", "in an hour"]
    after(post, 3600)
    send(post, "in an hour", delay=3600, packet_id="hour")
    after(post, 7200)
    assert (post.messages("bob"), waiting(post), post.letters()) == (
        ["soon", "in an hour", "by the clock"],
        [],
        [],
    )


def test_those_due_together_keep_their_order(post):
    words = [str(number) for number in range(100)]
    post.bus.connect("ann").send_many(words, destination_id="bob", at=datetime.now(UTC) + timedelta(hours=1))
    post.drain()
    after(post, 3601)
    post.until(lambda: len(post.mail("bob")) == 100)
    assert post.messages("bob") == words


def test_its_age_and_its_ttl_begin_when_it_is_due(post):
    send(post, "kept", delay=3600, ttl=600)
    send(post, "missed", delay=60, ttl=600)
    post.drain()
    after(post, 3700)
    assert post.messages("bob") == ["kept"]
    assert "expired" in post.refusal("ann")
    age = datetime.now(UTC).timestamp() - post.bus.connect("bob").reader.claim().first_seen
    assert 99 < age < 600


def test_other_content_under_a_waiting_id_is_refused(post):
    send(post, "one", delay=3600, packet_id="same")
    send(post, "two", delay=3600, packet_id="same")
    assert "under this id" in post.refusal("ann")


def test_the_limit_is_each_senders_own(post):
    post.bus.configure("[later]\nmax_packets = 1")
    send(post, "a", delay=3600), send(post, "b", delay=3600), send(post, "c", "cat", delay=7200)
    assert "max_packets = 1 under [later]" in post.refusal("ann")
    assert waiting(post) == ["a", "c"]


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("2020-01-01T00:00Z", "in the past"),
        ("2999-01-01T00:00Z", "ten years"),
        ("2999-01-01T00:00", "its zone"),
    ],
)
def test_a_bad_time_is_refused_by_the_sender_and_by_the_transport(post, at, cause):
    with pytest.raises(PacketError, match=cause):
        send(post, "never", at=at)
    post.drop("ann", post.packet("ann", "bob", body={"data": {"cns/v1": {"at": at}}}))
    assert cause in post.refusal("ann")


def test_it_outlives_a_rotation_of_its_senders_key(post):
    send(post, "later", delay=3600)
    post.drain()
    post.registry.begin_rotation("ann")
    post.until(lambda: not post.registry.key("ann").old.path.exists())
    after(post, 3601)
    assert (post.messages("bob"), post.letters()) == (["later"], [])


def test_an_outbox_out_of_reach_holds_back_only_its_own(post):
    send(post, "held", delay=60), send(post, "free", "cat", delay=120)
    post.drain()
    post.stop()
    (outbox := post.registry.get("ann").outbox).rmdir()
    let_pass(post.bus.home, 200)
    post.until(lambda: post.messages("bob") == ["free"])
    outbox.mkdir()
    post.until(lambda: post.messages("bob") == ["free", "held"])


def test_the_commands_list_and_cancel(post):
    bus = post.bus
    bus.configure('[schedules.watch]\nevery = "1d"\nto = "bob"\nmessage = "report"')
    sent = bus.cns("send", "bob", "wake up", "--delay", "2h", "--as", "ann").stdout.strip()
    assert "still in its sender's outbox" in bus.cns("later", "cancel", sent, code=1).stderr
    post.drain()
    packet, schedule = bus.lines("later", "list")
    assert (packet["id"], packet["to"], schedule["id"], schedule["times"]) == (
        sent,
        "bob",
        "watch",
        "every 1d",
    )
    assert 7000 < packet["due"] - datetime.now(UTC).timestamp() <= 7200
    assert "no id starts" in bus.cns("later", "cancel", sent, "--as", "cat", code=1).stderr
    assert "[schedules.watch]" in bus.cns("later", "cancel", "watch", code=1).stderr
    assert bus.json("later", "cancel", sent[:8])["id"] == sent
    after(post, 7300)
    assert post.messages("bob") == []
    both = bus.cns("send", "bob", "x", "--delay", 5, "--at", "2999-01-01T00:00Z", code=2)
    assert "either delay or at" in both.stderr


def test_a_small_window_gives_any_number_in_order():
    chance, window, given = random.Random(1), Window(4), []
    on_disk = {(chance.randrange(50), str(number), "") for number in range(200)}
    while on_disk:
        if window.is_low:
            window.begin_listing()
            for key in chance.sample(sorted(on_disk), len(on_disk)):
                window.listed(key)
            window.end_listing()
        if len(given) < 100:
            on_disk.add(key := (chance.randrange(50), f"new {len(given)}", ""))
            window.add(key)
        assert window.first() == min(on_disk)
        given.append(window.pop())
        on_disk.remove(given[-1])
    assert len(given) == 300


def test_top_shows_what_is_due(bus):
    bus.configure('[schedules.watch]\nevery = "3d"\nto = "human"')
    bus.start("transport").connect("ann").send(destination_id="human", delay=5 * 3600)
    until(lambda: bus.metric("transport", "cns_delayed_packets"))
    until(lambda: "1 delayed packet, 1 schedule; the next is in 5 h" in bus.cns("top", "--once").stdout)


def test_equal_delays_keep_their_order_though_the_files_times_tie(post):
    sent = [str(number) for number in range(100)]
    post.bus.connect("ann").send_many(sent, destination_id="bob", delay=3600)
    post.step()
    post.drain()
    after(post, 3700)
    post.until(lambda: len(post.messages("bob")) == 100)
    assert post.messages("bob") == sent
