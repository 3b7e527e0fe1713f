"""A backlog gives way to a reflex, but only for so long."""

import pytest

from cns_bridge.transport.routing import scheduler


@pytest.fixture(autouse=True)
def endless(monkeypatch):
    monkeypatch.setattr(scheduler, "REFLEX_BUDGET", 3600.0)
    monkeypatch.setattr(scheduler, "REFLEX_LINGERS", 3600.0)


def send(post, sender, to, count=1, **keywords):
    post.bus.connect(sender).send_many(["x"] * count, destination_id=to, **keywords)
    if post.transport:  # these tests count steps, so none may depend on when a poll is due
        outboxes = post.transport._outboxes
        outboxes.scan(outboxes.by_path[post.registry.get(sender).outbox])


def routed_after_steps(post, to):
    for _ in range(3):
        post.step()
    return len(post.messages(to))


@pytest.mark.parametrize("keywords", [{}, {"thread": "t"}])
@pytest.mark.parametrize("priority", ["low", "normal"])
def test_a_backlog_waits_from_the_stimulus_to_the_telemetry(post, priority, keywords):
    send(post, "ann", "pincher", **keywords)
    post.drain()
    send(post, "cat", "bob", 100, priority=priority)
    assert routed_after_steps(post, "bob") == 0
    send(post, "pincher", "nmi", **keywords)
    assert (routed_after_steps(post, "nmi"), post.messages("bob")) == (1, [])
    send(post, "nmi", "ann", **keywords)
    assert routed_after_steps(post, "bob") == 2 * scheduler.SHORT_BATCH
    post.drain()
    assert len(post.messages("bob")) == 100


@pytest.mark.parametrize(("count", "priority"), [(1, "low"), (31, "normal"), (40, "high"), (40, "critical")])
def test_a_conversation_and_urgent_mail_do_not_wait(post, count, priority):
    send(post, "ann", "pincher")
    post.drain()
    send(post, "cat", "bob", count, priority=priority)
    assert routed_after_steps(post, "bob") == count


def test_an_arc_that_never_closes_ends_with_the_budget(post, monkeypatch):
    monkeypatch.setattr(scheduler, "REFLEX_BUDGET", 0.3)
    send(post, "ann", "pincher")
    post.drain()
    send(post, "cat", "bob", 40, priority="low")
    post.drain()
    assert len(post.messages("bob")) == 40


@pytest.mark.parametrize("priority", ["normal", "critical"])
def test_arcs_that_follow_with_no_gap_starve_nobody(post, priority):
    send(post, "cat", "bob", 500, priority="low")
    served = []
    for _ in range(12):
        send(post, "ann", "pincher", priority=priority)
        post.step()
        send(post, "nmi", "ann", priority=priority)
        post.step()
        served.append(len(post.messages("bob")))
    assert all(later > earlier for earlier, later in zip(served, served[3:], strict=False))
