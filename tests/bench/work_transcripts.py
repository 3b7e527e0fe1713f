"""Work transcripts with model-labelled facts, spread out among seeded chatter and tool output.

In transcripts/*.txt, `== name` begins a transcript, and `U:`, `A:` or `T:` a turn of the user, the assistant
or a tool. [[words]] marks a fact and [[!words]] a prohibition; one is kept if those words are recalled.
"""

import random
import re
from dataclasses import dataclass
from pathlib import Path

_LABEL = re.compile(r"\[\[(!?)(.+?)\]\]")
_ROLES = {"U": "user", "A": "assistant", "T": "tool"}
_THINGS = ("parser", "config", "helper", "summary", "loader", "index", "layout", "draft", "queue", "table")
_CHATTER = (
    "Let me take a look at the {thing}.",
    "I'll read src/{thing}/{other}.py next to see how it is put together.",
    "Okay, that matches what I expected from the {thing}.",
    "The {thing} has {number} lines, and most of them are comments.",
    "Now I'm checking whether the {thing} mentions the {other} anywhere.",
    "That looks fine, and there is nothing surprising in the {other}.",
    "I don't see anything unusual in the {thing} so far.",
    "Give me a moment while I go through the {other} once more.",
    "The {thing} calls the {other}, which then hands the result back.",
    "Running it again to see whether there are any errors in the {thing}.",
    "I need to scroll further down the {thing} first.",
    "Great, the {other} reads much as it did before.",
)
_ASIDES = (
    "Thanks, carry on.",
    "Sounds good to me.",
    "No worries, take your time.",
    "How is the {thing} looking?",
    "Never mind, I found it.",
    "I don't know much about the {other}, to be honest.",
)
_OUTPUT = (
    "-rw-r--r-- 1 dev dev {number} Mar  3 10:12 src/{thing}/{other}_{number}.py",
    "tests/test_{thing}.py::test_{other}_{number} PASSED",
    "2026-03-03T10:12:07Z INFO {thing} handled request {number} in 12 ms",
    "src/{thing}.py:{number}:    return self.{other}.get(key, None)",
    "    except ValueError as error:  # {thing} {number}",
    "Downloading {thing}-1.{number}.0.tar.gz (48 kB)",
)


@dataclass(frozen=True)
class Transcript:
    name: str
    messages: list
    facts: list
    prohibitions: list


def filler(chance, turns):
    def lines(templates, count):
        for template in chance.choices(templates, k=count):
            thing, other = chance.sample(_THINGS, 2)
            yield template.format(thing=thing, other=other, number=chance.randrange(10, 9000))

    for _ in range(turns):
        yield {"role": "assistant", "content": [{"type": "text", "text": " ".join(lines(_CHATTER, 4))}]}
        yield {"role": "user", "content": [{"type": "tool_result", "content": "\n".join(lines(_OUTPUT, 8))}]}
        yield {"role": "user", "content": " ".join(lines(_ASIDES, 1))}


def load(name):
    text = Path(__file__).with_name("transcripts").joinpath(f"{name}.txt").read_text(encoding="utf-8")
    for section in re.split(r"(?m)^== ", text)[1:]:
        title, *turns = re.split(r"\n([UAT]): ", section)
        chance, messages = random.Random(title), []
        for role, turn in zip(turns[::2], turns[1::2], strict=True):
            messages += [{"role": _ROLES[role], "content": _LABEL.sub(r"\2", turn)}, *filler(chance, 10)]
        labels = _LABEL.findall(section)
        facts, prohibitions = ([words for mark, words in labels if mark == wanted] for wanted in ("", "!"))
        yield Transcript(title, messages, facts, prohibitions)
