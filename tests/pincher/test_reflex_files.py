"""CSV and JSON Lines, as people and spreadsheets save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.pincher import Lesson, ReflexError, read_cases, read_lessons, write_lessons

PLAIN = 'text,reflex,reply\n"café, please",coffee,oui\nhalt,stop,\n'
EXPECTED = [Lesson("coffee", "café, please", reply="oui"), Lesson("stop", "halt")]


def lessons(data, actions=None):
    return [lesson for _, lesson in read_lessons(data, actions)]


def written(taught, form):
    stream = io.StringIO(newline="")
    write_lessons(taught, stream, form)
    return stream.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.replace("\n", "\r").encode(),
        "sep=;\ntext;reflex;reply\ncafé, please;coffee;oui\nhalt;stop;".encode(),
        "Reflex \t TEXT\tReply\tnotes\ncoffee\tcafé, please\toui\tx\nstop\thalt\n".encode(),
        f"Reflexes of the bridge,,\n,,\n\n{PLAIN},,\n\n".encode(),
        '{"text": "café, please", "Reflex": "coffee", "reply": "oui"}\n\n{"text": "halt", "reflex": "stop"}'.encode(),
    ],
)
def test_every_way_of_saving_reads_the_same(data):
    assert lessons(data) == EXPECTED


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", "empty"),
        (b"phrase,name\nhalt,stop\n", "columns text and reflex"),
        (b'title\ntext,reflex\n"two\nlines",stop\nhalt,\n', "line 5: the reflex is empty"),
        (b"text,reflex\nhalt, now,stop\n", "line 2: it has more cells"),
        (b'reflex,text\nstop,"halt\nstop,whoa\n', "line 2: a quote is left open"),
        (b"text,reflex\nhalt,stop\ncaf\xe9,coffee\n", "line 3: the file is not utf-8"),
        (b"text,reflex,action\nhalt,stop,stpo\n", "line 2: .*did you mean 'stop'"),
        (b"text,reflex,reply\na,x,1\nb,x,2\n", "line 3: line 2 gives 'x' another"),
        (b"text,reflex,action,reply\nhalt,stop,stop,ok\n", "line 2: .*both"),
        (b'{"text": "a", "reflex": "b"}\n{"text": "a",\n', "line 2: it is not one JSON object"),
        (b'{"text": ["a"], "reflex": "b"}', "line 1: the text must be text"),
        (b"text,reflex\n" + b"a" * 1001 + b",b\n", "line 2: the text is too long"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_fault_is_named_by_its_line(data, expected):
    with pytest.raises(ReflexError, match=expected):
        lessons(data, ["stop"])


def test_no_exported_cell_is_a_formula():
    taught = [Lesson("-x", "=1+1", reply="@SUM(A1)"), Lesson("y", "+44 20", reply="'=quoted")]
    text = written(taught, "csv")
    assert not [
        cell for row in csv.reader(io.StringIO(text)) for cell in row if cell.startswith(tuple("=+-@"))
    ]
    assert lessons(text.encode()) == taught


texts = st.text("=+-@'\",;\t\r\n a{é\u2028", min_size=1).filter(str.strip)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@given(st.lists(st.tuples(texts, st.none() | texts), min_size=1, max_size=4))
def test_an_export_imports_back_the_same(form, rows):
    taught = [Lesson(f"r{number}", text, reply=reply) for number, (text, reply) in enumerate(rows)]
    assert lessons(written(taught, form).encode()) == taught


def test_an_empty_reflex_or_oos_is_out_of_scope():
    cases = read_cases(b"text,reflex\na,stop\nb,\nc,OOS\n")
    assert [(case.text, case.reflex) for case in cases] == [("a", "stop"), ("b", None), ("c", None)]
