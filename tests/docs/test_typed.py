"""The pages that a reader types along with work as shown. typed.py says how a page opts in."""

import pytest

from tests.docs.pages import DOCS, PAGES, name_of
from tests.docs.typed import OPT_IN, OPT_OUT, Step, Terminal, match, steps

TYPED = [page for page in PAGES if OPT_IN in page.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("page", TYPED, ids=name_of)
def test_a_page_works_as_typed(page, tmp_path):
    assert steps(page)
    with Terminal(tmp_path) as terminal:
        for step in steps(page):
            terminal.type(step)


def test_the_first_page_is_typed():
    assert DOCS / "start.md" in TYPED


def test_which_blocks_are_typed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        f"```sh\na\n```\n{OPT_OUT}\n```sh\nb\n```\n```toml\nc\n```\n```console\n$ d\n$ e\nf\n\ng\n```\n"
    )
    assert steps(page) == [Step("a\n", None), Step("d", []), Step("e", ["f", "", "g"])]


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        (["12 m"], "13 m\n", False),
        (["12 m"], "12 m\nwarning\n", False),
        ([], "warning\n", False),
        (["a ... d"], "a b c d\n", True),
        (["a ... d"], "a b\nc d\n", False),
        (["a", "...", "d"], "a\nb\nc\nd\n", True),
        (["2030-01-31 14:00:02  +2.4 s"], "2031-02-01 09:10:11 +17.6 ms\n", True),
        (["aaaaaaaa re aaaaaaaa"], "0123abcd re 0123abcd\n", True),
        (["aaaaaaaa re aaaaaaaa"], "0123abcd re 4567abcd\n", False),
    ],
)
def test_what_counts_as_the_output_shown(shown, printed, same):
    assert (match(shown, printed, {}) is not None) == same


def test_the_shell_keeps_its_state_and_a_wrong_step_fails(tmp_path):
    with Terminal(tmp_path, patience=0) as terminal:
        terminal.type(Step("real=0123abcd; echo $real", ["aaaaaaaa"]))
        terminal.type(Step("test aaaaaaaa = $real", []))
        terminal.type(Step("false || echo $?", ["1"]))
        for wrong in (Step("echo no", ["yes"]), Step("false", []), Step("false\ntrue\n", None)):
            with pytest.raises(AssertionError, match="the page shows"):
                terminal.type(wrong)
