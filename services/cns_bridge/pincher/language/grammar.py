"""The closed word classes. lists/grammar.toml has them, and says what each is."""

from cns_bridge.pincher.language.lists import load, phrases, word_set
from cns_bridge.pincher.language.spelling import fold, forms

_LISTS = load("grammar")


def _english(key: str) -> frozenset[str]:
    return word_set(_LISTS[key])


def _foreign(key: str) -> frozenset[str]:
    return word_set(fold(" ".join(language.get(key, "") for language in load("languages").values())))


OPENINGS = phrases(_LISTS["openings"])
CLOSINGS = phrases(_LISTS["closings"], edge=-1)
REWORDINGS = phrases(_LISTS["rewordings"])
SET_PHRASES = phrases(_LISTS["set_phrases"])
ABBREVIATIONS = phrases(_LISTS["abbreviations"])
CONTRACTIONS: dict[str, str] = _LISTS["contractions"]
CLITICS: dict[str, str] = _LISTS["clitics"]
PREFIXES = _english("prefixes")

DETERMINERS = _english("determiners")
ARTICLES = DETERMINERS | _foreign("articles")
FILLERS = _english("fillers")
PRESENT = _english("present")
COPULAS = _english("copulas")
AUXILIARIES = _english("auxiliaries")
PASSIVE = _english("passive")
SUBJECTS = _english("subjects")
REPORTING = _english("reporting")
ASKING = _english("asking")
SUPPOSING = _english("supposing")
WISHING = _english("wishing")
FUNCTION_WORDS = ARTICLES | FILLERS | AUXILIARIES | SUBJECTS | _english("slight")

NEGATORS = word_set(_LISTS["negation"]["words"]) | _foreign("not")
CONCORD = word_set(_LISTS["negation"]["concord"])
INTERJECTIONS = word_set(_LISTS["negation"]["interjections"])
HALTING = forms(_LISTS["negation"]["halting"])

CONDITIONS = _english("conditions")
SUBORDINATORS = CONDITIONS | _english("reasons")
CLAUSE_WORDS = _english("clause_words")
QUOTES = frozenset("\"'\u201c\u201d\u201e\u00ab\u00bb")
MARKERS = NEGATORS | SUBORDINATORS | _english("joiners") | QUOTES
TIMES = _english("times")
PERIODS = _english("periods")
TEMPORAL = TIMES | PERIODS | {"am", "pm", "next", "first", "last"}

PLACES = _english("places")
# A preposition, and the role that it gives to the words after it.
ROLES = {word: word for word in PLACES | _english("prepositions")} | dict.fromkeys(_english("towards"), "to")
FOREIGN_ROLES = {word: role for role in ("from", "to") for word in _foreign(role)}
PARTICLES = _english("particles")
SCOPES = _english("scopes")
STEERING = _english("steering")

CARRIERS = {verb: word_set(ends) for verbs, ends in _LISTS["carriers"].items() for verb in verbs.split()}
DISTANT_CARRIERS = _english("distant_carriers")
SETTERS = _english("setters")
NUMBER_SETTERS = _english("number_setters")
CAUSATIVES = _english("causatives")
STATES = _english("states")
COMPARATIVES = _english("comparatives")
LIGHT_VERBS = forms(_LISTS["light_verbs"])
SWITCHING = forms(_LISTS["switching"])
KEEPING = _english("keeping")
TRADING = forms(_LISTS["trading"])
SYMMETRIC = forms(_LISTS["symmetric"])
