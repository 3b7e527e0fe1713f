"""A person's search: by ids, by the starts of words, and among refused packets."""

import time

from cns_bridge import Attachment
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.contracts.schemas import MEMORY_SCHEMAS
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.ledger.queries import Filter
from cns_bridge.operating import searching
from cns_bridge.transport.upkeep.pruning import Request


def search(history, text, limit=100, before="", upto="", **filters):
    dead, wanted = dead_letters(history.bus.home), Filter(text, **filters)
    return history.read(lambda db: searching.search(db, dead, wanted, limit, before, upto))


def found(history, text, **options):
    return [node.id for node in search(history, text, **options).nodes]


def test_a_packet_is_found_by_the_start_of_its_id_of_its_words_and_of_a_files_name(history):
    files = [Attachment(name, b"abc").to_dict() for name in ("Marées_2031.pdf", "海图.png")]
    content = "the barometer falls", {"gauge": "aneroid", "cns/v1": {"attachments": files}}
    for to, packet_id in (("bob", "3f2a9c1e-0001"), ("nobody", "77b0c1d2-0002")):
        history.send("ann", to, *content, packet_id=packet_id)
        for asked in (
            "baro",
            "FAL baro",
            "aner",
            "marees",
            "Marées_2031.pdf",
            "海图",
            packet_id,
            packet_id[:4].upper(),
        ):
            assert packet_id in found(history, asked), asked
            assert packet_id not in found(history, asked, agent="cat"), asked
    assert found(history, "rometer") == found(history, "3f2") == found(history, files[0]["base64"]) == []
    assert len(history.bus.lines("ledger", "search", "baro")) == 2
    assert history.bus.lines("ledger", "search", "baro", "--whole-words") == []


def test_a_word_is_taken_for_the_start_of_an_id_only_if_nothing_has_it(history):
    by_chance = history.send("ann", "bob", "hello", packet_id="face0001")
    assert found(history, "face") == [by_chance]
    meant = history.send("ann", "bob", "about face")
    assert found(history, "face") == [meant]


def test_refused_packets_are_paged_among_the_others_and_a_bounded_search_says_what_it_left(
    history, monkeypatch
):
    sent = [history.send("ann", to, "squall") for to in ["bob", "nobody"] * 15][::-1]
    pages = [found(history, "squa", limit=7)]
    while pages[-1]:
        pages.append(found(history, "squa", limit=7, before=pages[-1][-1]))
    assert [one for page in pages for one in page] == sent
    assert all(found(history, "squa", upto=sent[at]) == sent[at:] for at in (2, 3))
    assert all(history.trace(one)["id"] == one for one in sent)
    monkeypatch.setattr(searching, "_SCANNED_LETTERS", 5)
    assert search(history, "squall", scan=100).unread == 10


def test_a_reading_in_a_bundle_is_found_by_its_id_and_can_end_a_paused_list(history):
    sent = [history.send("ann", "transport", "3 fathoms", {"cns/v1": {"publish": "depth"}}) for _ in range(3)]

    def bundle(db):
        with db:
            Bundles(db).gather(0)
        return Bundles(db).count()

    assert history.read(bundle) == 3
    assert found(history, sent[1][:8]) == found(history, sent[1]) == [sent[1]]
    assert found(history, "fath", upto=sent[1]) == sent[1::-1]


def test_a_refused_memory_stays_its_owners(history):
    history.send("ann", "nobody", "tangerine", schema=next(iter(MEMORY_SCHEMAS)))
    assert found(history, "tangerine") == []


def test_a_search_that_finds_nothing_says_where_it_did_not_look(history):
    history.bus.configure('[topics."boat.*"]\nhistory = "10m"\n')
    history.send("ann", "bob", "squall")
    history.read(lambda db: None)
    history.until(Request(history.bus.home, time.time()).outcome)
    said = history.bus.cns("ledger", "search", "squall", "--agent", "ann").stderr
    assert all(place in said for place in ("was pruned", "boat.*", "filters", "content of attachments"))
