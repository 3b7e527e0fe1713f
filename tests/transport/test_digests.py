"""What counts as the same packet under a used id."""

import pytest

from cns_bridge._native.ids import digest_of
from cns_bridge.bus.journal import Writer


def twice(post, first, second):
    for options in (first, second):
        post.drop("ann", post.packet("ann", options.pop("to", "bob"), packet_id="one", **options))
        post.drain()


def asking(**fields):
    return {"body": {"data": {"cns/v1": fields}}}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"intent": "command"}),
        ({}, {"priority": "critical"}),
        ({"correlation_id": "q"}, {"correlation_id": "q", "intent": "command"}),
        (asking(thread="a"), asking(thread="b")),
        ({"to": "transport", **asking(publish="a")}, {"to": "transport", **asking(publish="b")}),
    ],
)
def test_other_content_is_refused(post, first, second):
    twice(post, first, second)
    assert "id" in post.refusal("ann")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"timestamp": "2030-01-01T00:00:00Z"}, {}),
        (asking(ttl=900), asking(ttl=800)),
        ({}, asking(ttl=800)),
        ({"correlation_id": "q"}, {"correlation_id": "q", "message": "in other words"}),
    ],
)
def test_a_resend_is_a_repeat(post, first, second):
    twice(post, first, second)
    assert (len(post.mail("bob")), len(post.records("repeated")), post.letters()) == (1, 1, [])


def test_a_mark_of_1_0_is_compared_by_its_rule(post):
    body = b'{"body":{"data":{},"encoding":"utf-8","message":"hello","mime_type":"application/json","schema":null}'
    journal = Writer(post.bus.home, flush=False)
    journal.append(
        [{"event": "routed", "origin": "ann", "id": "one", "mark": (digest_of(b"bob", body), 0)}], [], 0
    )
    journal.close()
    twice(post, {}, {"message": "changed"})
    assert (post.mail("bob"), len(post.records("repeated")), len(post.letters())) == ([], 1, 1)
