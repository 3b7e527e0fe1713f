"""What a matcher has been taught, held in the forms in which it is searched. It judges no stimulus."""

from cns_bridge.contracts.slots import Slots
from cns_bridge.pincher.embedders import Embedder, TooLongError
from cns_bridge.pincher.guard.actions.examples import Example, Examples, example_of
from cns_bridge.pincher.index import Index, quantise
from cns_bridge.pincher.language.sentence import Sentence
from cns_bridge.pincher.language.words import Mention, Phrase
from cns_bridge.pincher.records import phrase_key
from cns_bridge.pincher.templates.syntax import Slot, Template, parse
from cns_bridge.pincher.templates.values import Lists

MAX_CHARACTERS = 1000


def rehearse(template: Template) -> None:
    """Puts an example through every reading, as loading and matching will, and keeps nothing."""
    Examples().add("", "", template)
    _ = Sentence(template.spoken()).stance


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLongError(
            f"the text is too long: {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
        )


class Stock:
    """A list must be in `lists` before its templates."""

    def __init__(self, embedder: Embedder, *, language: str = "en") -> None:
        self.embedder = embedder
        self.lists = Lists(language)
        self._index = Index(embedder.width)
        self._worded = Examples(language)  # every template, and every example of a reflex that acts
        self._acting: set[str] = set()
        self._reading: set[str] = set()
        # For each phrase key, the (reflex, text) pairs that have it, oldest first.
        self._taught: dict[str, list[tuple[str, str]]] = {}
        self._fixed: dict[tuple[str, str], Slots] = {}
        self._counters: dict[str, dict[str, tuple[Example, bytes | None]]] = {}

    def __len__(self) -> int:
        """The number of examples."""
        return len(self._index)

    def vector(self, text: str) -> bytes:
        """The text's vector, which may be kept under `embedder.name`. Raises TooLongError, a ValueError."""
        check_length(text)
        return quantise(self.embedder.embed(text))

    def add(self, reflex: str, text: str, vector: bytes | None = None, *, slots: Slots | None = None) -> None:
        """Teaches an example, and lifts an earlier rejection of it. `slots` are values that it always gives."""
        template = parse(text, self.lists)
        if not (key := phrase_key(template.spoken())):
            raise ValueError("an example cannot be blank")
        if vector is None:
            vector = self.vector(template.spoken())
        if template.slots or reflex in self._acting:  # first, so that a failure leaves no trace
            self._worded.add(reflex, text, template)
        self._index.add(reflex, text, vector)
        if template.slots:
            return
        self._taught[key] = [
            *(one for one in self._taught.get(key, ()) if one != (reflex, text)),
            (reflex, text),
        ]
        self._counters.get(reflex, {}).pop(key, None)
        if slots:
            self._fixed[reflex, text] = slots

    def set_acting(self, reflex: str, acts: bool, *, reads: bool = False) -> None:
        """Says whether the reflex changes something, or `reads` a present value. It need have no examples yet."""
        if reads != (reflex in self._reading):
            self._reading ^= {reflex}
        if acts == (reflex in self._acting):
            return
        self._acting ^= {reflex}
        for text in self._index.texts(reflex):
            if acts:
                self._worded.add(reflex, text, parse(text, self.lists))
            elif not parse(text, self.lists).slots:
                self._worded.discard(reflex, text)

    def discard(self, reflex: str, text: str) -> None:
        """Forgets one example, if it was taught."""
        self._index.discard(reflex, text)
        self._worded.discard(reflex, text)
        self._fixed.pop((reflex, text), None)
        key = phrase_key(parse(text, self.lists).spoken())
        if others := [pair for pair in self._taught.pop(key, ()) if pair != (reflex, text)]:
            self._taught[key] = others

    def remove(self, reflex: str) -> None:
        """Forgets a reflex's examples and rejections."""
        for text in self._index.texts(reflex):
            self.discard(reflex, text)
        self._counters.pop(reflex, None)
        self._acting.discard(reflex)
        self._reading.discard(reflex)

    def reject(self, reflex: str, text: str) -> None:
        """Neither the text nor what is nearer to it fires this reflex, until it is taught to it."""
        try:
            vector = self.vector(text)
        except TooLongError:  # it suited another embedder
            vector = None
        counter = example_of(reflex, text, Template((text,)), self.lists.language)
        self._counters.setdefault(reflex, {})[phrase_key(text)] = counter, vector

    def pardon(self, reflex: str, text: str) -> None:
        """Forgets a rejection."""
        self._counters.get(reflex, {}).pop(phrase_key(text), None)

    def texts(self, reflex: str) -> list[str]:
        """The reflex's examples."""
        return self._index.texts(reflex)

    def forms(self, reflex: str) -> list[list[Slot]]:
        """The slots of each of the reflex's examples, but for those with fixed values."""
        texts = (text for text in self._index.texts(reflex) if (reflex, text) not in self._fixed)
        return [one.template.slots if (one := self._worded.get(reflex, text)) else [] for text in texts]

    def was_rejected(self, reflex: str, text: str) -> bool:
        """Whether these very words are a counter-example of the reflex."""
        return phrase_key(text) in self._counters.get(reflex, ())

    def mentions(self, phrase: Phrase) -> list[Mention]:
        """The places in it that could fill a slot."""
        return self.lists.mentions(phrase.text, self._worded.wanted)
