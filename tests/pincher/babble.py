"""Seeded sentences made of the analysers' own words, so that every rule meets every other."""

import random

from cns_bridge.pincher.language import grammar, meanings, numbers, quantities

LISTS = {"area": ["galley", "fore cabin", "the room", "on", "2", "light"], "device": ["pump 2", "a", "lamp"]}
SLOTS = ["{area}", "{to:area}", "{device}", "{n:number}", "{m:number:0..100}", "{t:duration}", "{note:text}"]
_ODD = """0 1 2 -3 1.5 1,5 1,500 1/0 1/2 3/4 2nd 12:30 1.2.3 .5 999999999999 1e9 1h30m ² ½ ⑴ ٣ ௰ % ° $ £ € ¥ #
    @ @text & < -> 's n't ' " , . ? ! ; - { } {{ }} {x} ( ) \u00a8 \u0301 \u200b \uff9e \ufdfa \u037a \u0345
    İ ß 不 开 ない 😀 point minus half quarter niner oh and a an k below zero"""

_PLAIN = "move box shelf crate dog to from and then"
_AMOUNTS = """a an and oh point minus zero one two twelve twenty hundred thousand million dozen half quarter
    three quarters first second hour minutes of 5 1.5 1/2 , below"""


def _pools():
    phrases = [
        [" ".join(words) for found in table.values() for words, _ in found]
        for table in (grammar.OPENINGS, grammar.CLOSINGS, grammar.REWORDINGS, grammar.SET_PHRASES)
    ]
    classes = [
        sorted(word.replace("_", " ") for word in table)
        for module in (grammar, meanings, numbers, quantities)
        for name, table in sorted(vars(module).items())
        if name.isupper() and isinstance(table, dict | set | frozenset) and table
        if all(isinstance(word, str) for word in table)
    ]
    values = [value for listed in LISTS.values() for value in listed]
    common = [phrases[0], phrases[2], sorted(grammar.DETERMINERS), values, _ODD.split()]
    return [*phrases, *classes, *common * 3]


class Babble:
    def __init__(self, seed):
        self.random, self._pools = random.Random(seed), _pools()

    def word(self):
        word = self.random.choice(self.random.choice(self._pools))
        return word + self.random.choice([""] * 20 + ["s", "ed", "ing", "'s", ",", "?"])

    def sentence(self, slots=0):
        words = [self.word() for _ in range(self.random.choice([1, 2, 2, 3, 3, 4, 5, 8]))]
        if self.random.random() < 0.2:
            words = [self.random.choice([word, *_PLAIN.split()]) for word in words * 2]
        for slot in self.random.sample(SLOTS, slots):
            words.insert(self.random.randrange(len(words) + 1), slot)
        return " ".join(words)

    def amount(self):
        words = [*_AMOUNTS.split(), self.random.choice(sorted(quantities.LONE_WORDS))]
        return " ".join(self.random.choices(words, k=self.random.randint(1, 5)))

    def exchanged(self, text):
        """The text with two runs of words in each other's places."""
        words = text.split()
        start, end = sorted(self.random.choices(range(len(words) + 1), k=2))
        return " ".join([*words[end:], *words[start:end], *words[:start]])

    def near(self, text):
        """The text with its slots filled, and up to two words added, dropped or moved."""
        values = [*LISTS["area"], *LISTS["device"], "5", self.amount(), "5 minutes", self.word()]
        words = [self.random.choice(values) if word in SLOTS else word for word in text.split()]
        for _ in range(self.random.randrange(3)):
            taken = (
                words.pop(self.random.randrange(len(words))) if words and self.random.random() < 0.5 else ""
            )
            word = self.random.choice([taken, self.word()])
            words.insert(self.random.randrange(len(words) + 1), word)
        return " ".join(words)
