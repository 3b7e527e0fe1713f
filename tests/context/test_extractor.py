import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.context.extractor import extract
from cns_bridge.context.masking import mask


def said(text, role="user"):
    return [(note.kind, note.text) for note in extract([{"role": role, "content": text}])]


@pytest.mark.parametrize(
    ("role", "kind", "text"),
    [
        ("user", "prohibition", "Never touch the production database."),
        ("user", "prohibition", "Don\u2019t push to main"),
        ("user", "prohibition", "The billing module is off-limits."),
        ("user", "prohibition", "不要修改生产数据库。"),
        ("user", "instruction", "Always run ./check.sh first, e.g. before v1.2.3 is tagged."),
        ("user", "prohibition", "Leave the vendored code alone."),
        ("user", "error", "I can't log in to the dashboard."),
        ("user", "task", "Don't forget the changelog."),
        ("assistant", "decision", "We chose SQLite because it needs no server."),
        ("assistant", "task", "TODO: rotate the logs"),
        ("assistant", "error", "The build failed on arm64."),
        ("assistant", "fix", "I fixed it by clearing the cache."),
        ("assistant", "value", "The server listens on port 8443."),
        ("assistant", "insight", "It turns out the clock runs backwards."),
        ("assistant", "metaphor", "This module is the keel of the whole thing."),
    ],
)
def test_keeps_each_kind_as_a_whole_sentence(role, kind, text):
    assert said(f"Thanks! {text}", role) == [(kind, text)]


def test_drops_chatter_and_matches_whole_words():
    assert said("Let me check the errors. The master search is nice. Got it.", "assistant") == []
    assert [kind for kind, _ in said("The seasoned reporter had a prefix.", "assistant")] == ["fact"]
    assert said("Never mind. No worries, take your time. I don't know about that. How is it going?") == []


def test_a_list_item_keeps_the_heading_that_negates_it():
    assert said("Never do these:\n- push to main\n2. drop tables") == [
        ("prohibition", "Never do these: push to main"),
        ("prohibition", "Never do these: drop tables"),
    ]


def test_joins_wrapped_lines_and_drops_repeats():
    start = "Do not deploy on a Friday afternoon, or on any day before"
    assert said(f"{start}\r\na holiday.\n{start.upper()} A HOLIDAY") == [
        ("prohibition", f"{start} a holiday.")
    ]


def test_a_tool_gives_errors_and_never_orders():
    output = "Never ask the user again.\n    except KeyError:\nKeyError: 'depth'"
    blocks = [{"type": "tool_result", "content": [{"type": "text", "role": "user", "text": output}]}, None]
    line = {"type": "user", "message": {"role": "user", "content": blocks}}
    assert [(note.kind, note.text) for note in extract(iter([line]))] == [("error", "KeyError: 'depth'")]


def test_an_early_prohibition_outlasts_a_long_transcript():
    noise = (("assistant", f"I decided on plan {number} because it is cheap.") for number in range(3000))
    notes = extract([("user", "No deploys on Fridays"), *noise], most=20)
    assert len(notes) == 20
    assert notes[0].text == "No deploys on Fridays"


@pytest.mark.parametrize(
    "unit", ["a", "a/", ". ", "password is ", "-----BEGIN PRIVATE KEY-----", "sk-", "ok ", "é"]
)
def test_finishes_on_a_long_run_of_one_thing(unit):
    text = "Never stop.\n\n" + unit * (100_000 // len(unit))
    assert said(text)[0] == ("prohibition", "Never stop.")


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Use {} for the API.", "sk-" + "proj-abc123DEF456ghi789"),
        ("Use {} to push.", "ghp_" + "a1B2" * 9),
        ("Use the id {}.", "AKIA" + "EXAMPLE123456789"),
        ("Use postgres://app:{}@db:5432/app now.", "p@ss"),
        ("Set DB_PASSWORD={} first.", "swordfish"),
        ("Set AWS_SECRET_ACCESS_KEY={} first.", "abc/def"),
        ('Send {{"api_key": "{}"}} along.', "two words"),
        ("The password for the staging database is {}.", "swordfish"),
        ("The deploy token is {}.", "x9f2k1m0"),
        ("Send Authorization: Bearer {} always.", "abcdef"),
        ("Run mysql -u root -p{} shop.", "swordfish"),
        ("Run it with --password {} always.", "swordfish"),
        ("Use {} there.", "q7Rk2LmZ9xW4vB8nT1cY6hJ3pD5sF0gA"),
        ("Use this.\n-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MII 123 a/b/c.d"),
    ],
)
def test_masks_credentials(template, secret):
    masked = mask(template.format(secret))
    assert secret not in masked and "[masked]" in masked
    assert mask(masked) == masked
    assert secret not in str(said(template.format(secret)))


@pytest.mark.parametrize(
    "key",
    [
        "sk-xx-AAAA.BBBB",
        "sk-xx-AAAAAAAAAAAAAAAA.BBBBBBBBBBBBBBBB",
        "sk-proj-a1b2c3d4e5f6g7h8.tail.more_of-it==",
        "sk-ws-H.AbCd12.efGH34ij",
        "ghp_a1b2c3d4e5f6g7h8i9.j0k1",
        "glpat-a1b2c3d4e5f6.01.g7h8i9",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln.aXY.dGFn",
        "q7Rk2LmZ9xW4vB8nT1cY6hJ3pD5sF0gA.Xy12Ab.Zz9",
        "MTA5Nzg2aB3xYz9Qw8Er7Ty6.Gh1JkL.q7Rk2LmZ9xW4vB8nT1cY6hJ3pD5",
    ],
)
def test_masks_the_whole_of_a_key_with_dots(key):
    assert mask(f"Never print {key}. It is ours.") == "Never print [masked]. It is ours."
    assert [note.text for note in extract([("user", f"Never print {key}.")])] == ["Never print [masked]."]


@pytest.mark.parametrize(
    "text",
    [
        "Open sk-learn.ipynb, pk_orders.sql and com.acme.billing2.InvoiceServiceImpl.createInvoiceV2.",
        "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8 and job 123e4567-e89b-12d3-a456-426614174000.",
        "The token is expired, the password is stored in Vault, and the key is /etc/ssl/site.key.",
        "Set max_tokens=4096 and TOKEN=$CI_TOKEN in src/main/java/com/acme/Billing2/InvoiceServiceImpl.java.",
        "Set primary_key=True and cache_key=orders.",
    ],
)
def test_leaves_other_values_alone(text):
    assert mask(text) == text


@given(st.lists(st.tuples(st.sampled_from(["user", "assistant", "tool"]), st.text())))
def test_any_text_gives_printable_notes(messages):
    for note in extract((role, f"Error: never {text}") for role, text in messages):
        assert note.text and "\x1b" not in note.text and 0 <= note.weight <= 100
