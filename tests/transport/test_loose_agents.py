"""An agent added as loose may write unsigned files of any shape."""

import pytest

from tests.transport.post import document


@pytest.fixture(autouse=True)
def scribe(post):
    post.registry.add("scribe", loose=True)


def test_files_go_to_the_recipient_that_they_name_else_to_hermes(post):
    note = {"from": "ann", "to": "Bob", "message": "json"}
    post.drop("scribe", note, "a.json")
    post.drop("scribe", b"To: cat\n\nmarkdown", "b.md")
    post.drop("scribe", b"plain", "c.txt")
    post.drain()
    (copy,) = post.mail("bob")
    assert (copy["header"]["origin_id"], copy["body"]["schema"]) == ("scribe", "cns/loose/v1")
    assert (copy["body"]["data"]["sender"], copy["body"]["data"]["original"]) == ("ann", note)
    assert "markdown" in post.messages("cat")[0]
    assert post.messages("escalator") == ["plain"]


def test_broken_json_is_reported_with_its_place(post):
    post.drop("scribe", b'{"to": "bob",\n "message": }', "a.json")
    assert "line 2" in post.refusal("scribe")


def test_a_file_with_its_own_time_is_routed_once(post):
    for name in ("a.json", "b.json"):
        post.drop("scribe", {"to": "bob", "message": "hi", "time": 1700000000}, name)
        post.drain()
    assert (post.messages("bob"), post.letters()) == (["hi"], [])


def test_a_loose_neighbour_does_not_excuse_a_forgery(post, tmp_path):
    for name in ("lax", "strict"):
        post.registry.add(name, inbox=tmp_path / "in", outbox=tmp_path / "out", loose=name == "lax")
    post.drop("lax", document("guess", "strict", "bob"))
    assert "does not match" in post.refusal("strict")
    assert not post.mail("bob")
