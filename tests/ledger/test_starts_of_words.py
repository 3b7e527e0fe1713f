"""A search by the start of a word finds the same, whether few words or many start so."""

from contextlib import closing

import pytest

from cns_bridge.ledger import queries
from cns_bridge.ledger.entries import Node
from cns_bridge.ledger.index import in_memory

TEXTS = [
    *(f"buoy b{number}" for number in range(60)),
    *("course", "courses held", "court", "cow", "Überfahrt", "überall", "long" + "é" * 20_000, "longer"),
]


@pytest.mark.parametrize(
    ("typed", "count"),
    [
        *(("cour", 3), ("course", 2), ("co", 4), ("cour hel", 1), ("uber", 2), ("long", 2), ("zz", 0)),
        *(("b1", 11), ("bu b5", 11), ("bu", 60), ("ww", 50)),
    ],
)
def test_every_word_that_starts_so_is_found(typed, count):
    blank = Node(*[""] * len(Node._fields))._replace(batch=0, time=0.0, record="packet", data="{}")
    texts = [*TEXTS, *(f"ww{number}" for number in range(50))]
    nodes = [blank._replace(id=str(number), message=text) for number, text in enumerate(texts)]
    with closing(in_memory(nodes)) as db:
        assert len(queries.search(db, queries.Filter(typed, starts=True), 1000)) == count
