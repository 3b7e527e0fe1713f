"""One spelling for a word, whatever its case, accents and inflection."""

import unicodedata
from functools import lru_cache

from cns_bridge.pincher.language.lists import load, word_set

_PUNCTUATION = str.maketrans(
    dict.fromkeys("'`\u2018\u2019\u02bc\u00b4\u2032\uff07", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
)
_IRREGULAR = [group.split() for group in load("grammar")["irregular"].split(";")]
_NOT_INFLECTED = word_set(load("grammar")["not_inflected"])
BASE_FORM: dict[str, str] = {form: base for base, *others in _IRREGULAR for form in others}


def fold(text: str) -> str:
    """Drops case, accents and invisible characters, and makes typographic punctuation plain."""
    if text.isascii():
        return text.lower().replace("`", "'")
    apart = unicodedata.normalize("NFKD", text.translate(_PUNCTUATION)).casefold()
    kept = (c for c in apart if not "\u0300" <= c <= "\u036f" and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", "".join(kept)).replace("\u2044", "/")


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """One spelling for all the inflections of a word."""
    word = BASE_FORM.get(word, word)
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    for suffix in ("ing", "ed"):
        if word.endswith(suffix) and len(word) - len(suffix) > 2 and not word.endswith("eed"):
            word = word.removesuffix(suffix)
            if len(word) > 3 and word[-1] == word[-2] and word[-1] not in "lsfz":
                word = word[:-1]
            break
    word = word.removesuffix("e") if len(word) > 3 else word
    return word[:-1] + "z" if len(word) > 6 and word.endswith("is") else word


def forms(words: str) -> frozenset[str]:
    """Every inflection of each of the words. Some are not English, and those never occur."""
    bases = words.split()
    found = {form for form, base in BASE_FORM.items() if base in bases}
    for word in bases:
        if len(word) > 2 and word.isascii():
            root = word.removesuffix("e")
            found |= {word + "s", root + "ed", root + "ing", word + word[-1] + "ed", word + word[-1] + "ing"}
            if word.endswith(("s", "x", "z", "h")):
                found.add(word + "es")
            if word.endswith("y"):
                found |= {word[:-1] + "ies", word[:-1] + "ied"}
    return frozenset(found - _NOT_INFLECTED).union(bases)
