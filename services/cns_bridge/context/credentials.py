"""Finds credentials in prose, where only the words around a value and its looks say what it is.

Each finder gives the spans to mask. It looks at a bounded stretch for each cue, so the cost is linear.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

Span = tuple[int, int]

INTEGRITY = re.compile(r"sha(?:1|256|384|512)-[A-Za-z0-9+/]{20}")

_PASSWORDS = r"pass(?:words?|wd|code|wort|(?= is|:| for|\s\w*\d))|pwd?|psk"
_PASSWORDS += "|mot de passe|contraseña|senha|wachtwoord|lösenord|пароль"
_PHRASES = r"pass ?phrase|(?:seed|recovery|secret|backup) (?:phrase|words)|mnemonic|wallet seed"
_NUMBERS = (
    r"m?pin|puk|otp|totp|cvv2?|cvc|ssn|social security(?: number)?|combination"
    r"|(?:2fa|mfa|recovery|backup|security|access|door|alarm|unlock|verification|one-time|gate) codes?"
)
_KEYS = r"(?:api|app|access|auth)?(?:keys?|tokens?)|secrets?|pat|bearer|cookie|dsn|salt|seed|licen[sc]e"
_KEYS += r"|community(?: string)?|app_?id|serial"
_LOGINS = r"cred(?:ential)?s?|log ?(?:in|on)s?|sign(?:ed)?[ -]?in|auth(?:enticat\w{1,4})?|unlocks?"
_LOGINS += r"|(?:de|en)crypt(?:s|ed)?"
_CUE = re.compile(
    rf"(?<![^\W_])(?<![/.])(?:(?P<phrase>{_PHRASES})|(?P<password>{_PASSWORDS})|(?P<number>{_NUMBERS})"
    rf"|(?P<key>{_KEYS})"
    rf"|(?P<login>{_LOGINS}))(?![\w/]|\.\w)|(?P<unspaced>密码|密碼|密钥|パスワード|비밀번호)",
    re.I,
)
_NO_SECRET = re.compile(
    r"(?:primary|foreign|cache|sort|partition|public|idempotency|unique|object|s3|dict|max|tests?|will|to|should)[ _]$",
    re.I,
)
_BEFORE, _AFTER, _MOST_WORDS = 80, 240, 14
_WORD = re.compile(r""""[^"\n]{1,200}"|“[^”\n]{1,200}”|`[^`\n]{1,200}`|(?<!\w)'[^'\n]{1,200}'(?!\w)|\S++""")
_PUNCTUATION = "\"'`“”()<>,;:.?"
_LINKS = "is was are to as it's reads = - — -> => → ist lautet es est é"
_INTRODUCING = frozenset(_LINKS.split())
_BEING_SET = re.compile(r"\b(?:(?:re)?set|chang|updat|rotat|switch)", re.I)
_FILLERS = frozenset(("now", "still", "just", "currently", "simply", "actually", "literally", "always"))
_ORDINARY = """a an the not no in on at to of for from with by and or if see ask use stored kept saved set wrong
    correct incorrect invalid valid expired missing required empty too being only never also optional hashed
    encrypted rotated changed reset same weak strong unknown sent read be something what that this it my your
    our their there here done fine ok broken down different blank null none true false long short secret safe
    secure public private gone lost case case-sensitive shown hidden visible masked needed used ready new old
    under inside somewhere plain whatever is are was has have had needs contains when which we you i they please
    never don't do must should can will going about one either both very"""
_STATES = frozenset(_ORDINARY.split())
_PARTICIPLE = re.compile(r"[a-z]{3,}(?:ed|ing|ly|able)")
_PLACE = re.compile(
    r".*\]\(|\[|=?\$[A-Z_{(]|[/~<]|\.\.?/|\w+://|--?[a-z]|[A-Za-z]:\\|[\w.+-]+@[\w-]+\.[a-z.]+$"
    r"|[\w./-]*\.[a-z]{1,5}(?::\d+)?$|[a-z_.-]+/[\w./-]*$|[\w.]+\([^)]*$|v?\d+(?:[.:-]\d+)+[\w:.+-]{0,16}$"
    r"|[A-Z]{2,10}-\d{1,6}$|#\d+$|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+$|\w+=|\d+[a-zA-Z%]{1,4}$"
)
_TERM = re.compile(
    r"(?i:(?:hmac-)?(?:sha|md|aes|rsa|hs|rs|es|utf|base|oauth|ed|pbkdf|argon|x|tls|ipv|wpa|ec|k)-?\d+\w{0,3})"
)
_HASH = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_NAMES_A_HASH = re.compile(
    r"(?:commits?|sha\w*|hash|rev|revision|digest|checksum|id|uuid|tag"
    r"|build|job|request|trace|image|fingerprint)\b",
    re.I,
)
_HASH_NEARBY = re.compile(
    r"\b(?:commit|sha|md5|hash|revision|digest|checksum|fix|merge|revert|patch|uuid|etag|trace|request|id\b)",
    re.I,
)
_SYMBOL = re.compile(r"[!@#$%^&*+]")
_NAMES_A_SEED = re.compile(r"otp|2fa|mfa|two.factor|authenticator|seed|secret|key|code", re.I)
_GROUPS = re.compile(
    r"(?<![\w/-])(?:[A-Z\d]{4,6}+(?:[ -][A-Z\d]{4,6}+){2,15}|[a-z2-7]{4}(?:[ -][a-z2-7]{4}){3,15}|[A-Z2-7]{16,64})"
    r"(?![\w/-])"
)
_WORD_AND_DIGITS = re.compile(r"(?=.{7})[A-Za-z]{3,}\d{2,}[A-Za-z\d]*")
_PHRASE_END = re.compile(r"[.;!?](?:\s|$)|\n|, (?:so|and|but|don|do|never|please|keep)\b| - | — |$")
_PAIR = re.compile(
    r"(?:(?<![\w/.-])(?:admin\w{0,10}|root|user|guest|test|demo|postgres|sa|pi|ubuntu)[/:]|\w /[ ])"
    r"(?P<value>[^\s/]{6,}+)"
)
_UNMISTAKABLE = re.compile(
    r"(?<![^\s\"'`(:=])(?=[\w-]{0,40}[!@#$%^&*])[\w!@#$%^&*+-]{8,64}+(?![^\s\"'`),.;]|\.\w)"
)
_CARD = re.compile(
    r"(?<![\w.-])[2-6]\d{3}(?:([ -]?)\d{4}\1\d{4}\1\d{1,7}|([ -]?)\d{6}\2\d{4,5})(?![\w-]|\.\d)"
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?\b")
_AMID_UNSPACED = re.compile(r"[^!-~]{0,12}+[:= ]{0,3}+([!-~]{4,}+)")
_PLAIN_WORDS = re.compile(r"[a-z]++(?: [a-z]++){2,23}")
# A commit's hash has 40 digits or far fewer, and a UUID has hyphens.
_HEX_KEY = re.compile(r"(?<![\w/.:@-])(?:[0-9a-f]{32}|[0-9A-F]{32})(?![\w/-]|\.\w)")
_DIGITS = re.compile(r"(?=[\w-]*\d)[A-Za-z\d]{3,}+(?:-[A-Za-z\d]{2,}+)*+#?")


def spans_in(text: str) -> Iterator[Span]:
    """In no order, and they may overlap."""
    for cue in _CUE.finditer(text):
        if not _NO_SECRET.search(text, max(0, cue.start() - 14), cue.start()):
            yield from _after(text, cue)
            yield from _before(text, cue)
    for found in _PAIR.finditer(text):
        value = found["value"].rstrip(_PUNCTUATION)
        if _is_strong(value) or (found[0].startswith(("admin", "root")) and _is_odd(value)):
            yield found.start("value"), found.start("value") + len(value)
    if _SYMBOL.search(text):
        for found in _UNMISTAKABLE.finditer(text):
            if _classes(found[0].strip("*")) == 4 and not _PLACE.match(found[0]):
                yield found.span()
    for found in _HEX_KEY.finditer(text):
        if not _is_called_a_hash(text, found.start()):
            yield found.span()
    for found in _GROUPS.finditer(text):
        if _is_a_seed(found[0], text[max(0, found.start() - _BEFORE) : found.end() + _BEFORE // 2]):
            yield found.span()
    for found in _CARD.finditer(text):
        if _passes_luhn(found[0]) or "card" in text[max(0, found.start() - _BEFORE) : found.start()].lower():
            yield found.span()
    for found in _IBAN.finditer(text):
        compact = found[0].replace(" ", "")
        if int("".join(str(int(one, 36)) for one in compact[4:] + compact[:4])) % 97 == 1:
            yield found.span()


def _after(text: str, cue: re.Match[str]) -> Iterator[Span]:
    """A word that the cue introduces, as in "the key for X is ...", is masked on less evidence than one nearby."""
    kind, stop = str(cue.lastgroup), min(len(text), cue.end() + _AFTER)
    if kind == "unspaced":
        if found := _AMID_UNSPACED.match(text, cue.end()):
            yield found.span(1)
        return
    previous, is_introduced, is_first_value = "", False, True
    for count, word in zip(range(_MOST_WORDS), _WORD.finditer(text, cue.end(), stop), strict=False):
        value = word[0].strip(_PUNCTUATION)
        start = word.start() + word[0].find(value)
        if (
            word.start() == cue.end() and word[0][0] not in ":="
        ):  # the rest of the cue's own word, such as "'s"
            is_introduced = word[0] == "'s" or word[0].endswith(":")
            continue
        is_quoted = word[0][0] in "\"'`“"
        if is_introduced and value.lower() in _FILLERS:
            continue
        is_named = (is_introduced and is_first_value) or (
            count == 0 and not (value.isalpha() and not is_quoted)
        )
        if kind == "phrase" and is_named and _opens_a_phrase(text, value, word.end()):
            end = _PHRASE_END.search(text, start, stop)
            yield start, start + len(value) if is_quoted or not end else end.start()
            return
        may_be_words = kind in ("phrase", "password") and (is_named or (count == 0 and kind == "phrase"))
        if may_be_words and (length := _length_of_random_words(text, start)):
            yield start, start + length
            return
        if _HASH.fullmatch(value) and _is_called_a_hash(text, start):
            pass
        elif value and not word[0].endswith(":") and _is_secret(kind, value, previous, is_named):
            yield start, start + len(value)
            is_first_value = False
        elif is_introduced and word[0].endswith((".", ",", ";")):
            is_first_value = False
        is_introduced = word[0].endswith((":", "=")) or word[0].lower() in _INTRODUCING
        if is_introduced and word[0].lower() in ("to", "as"):
            is_introduced = bool(_BEING_SET.search(text, max(0, cue.start() - _BEFORE), word.start()))
        if value.lower() not in _INTRODUCING:
            previous = value


def _before(text: str, cue: re.Match[str]) -> Iterator[Span]:
    """As in "use ... as the password"."""
    start = max(0, cue.start() - _BEFORE)
    words = list(_WORD.finditer(text, start, cue.start()))[bool(start) :][-7:]
    for place, word in enumerate(words):
        value, previous = word[0].strip(_PUNCTUATION), words[place - 1][0] if place else ""
        following = [one[0].lower() for one in words[place + 1 : place + 3]]
        is_named = following[:1] in (["is"], ["as"]) and following[1:] in (["the"], ["my"], ["our"], ["your"])
        if value and not value.isalpha() and _is_secret(str(cue.lastgroup), value, previous, is_named):
            at = word.start() + word[0].find(value)
            yield at, at + len(value)


def _is_a_seed(groups: str, around: str) -> bool:
    """As an authenticator's seed or a recovery key is written. Words and plain numbers can fall into groups too."""
    if not _NAMES_A_SEED.search(around) or re.search("fingerprint|commit", around, re.I):
        return False
    is_mixed = re.search(r"[A-Za-z]\d[A-Za-z]|\b\d[A-Za-z]{3}|[A-Za-z]{3}\d\b", groups)
    is_unspeakable = sum(not re.search("[aeiouy\\d]", one, re.I) for one in re.split("[ -]", groups)) >= 2
    is_introduced = re.search(rf"(?:seed|secret)(?: is|:) {re.escape(groups)}", around) and groups.isupper()
    return bool(is_mixed or is_introduced or (is_unspeakable and re.search("(?i)otp|2fa|mfa|seed", around)))


def _is_called_a_hash(text: str, at: int) -> bool:
    return bool(_HASH_NEARBY.search(text, max(0, at - _BEFORE), at))


def _length_of_random_words(text: str, start: int) -> int:
    """Of a run of three or more with none of the small words that a sentence needs. Else 0."""
    found = _PLAIN_WORDS.match(text, start)
    words = list(takewhile(lambda word: word not in _STATES - {"correct"}, found[0].split() if found else ()))
    return len(" ".join(words)) if len(words) >= 3 and not _PARTICIPLE.fullmatch(words[0]) else 0


def _is_followed_by_words(text: str, at: int) -> bool:
    """Whether plain words go on from here, as in a passphrase."""
    return bool(re.compile(r" [a-z]+ [a-z]").match(text, at))


def _opens_a_phrase(text: str, value: str, end: int) -> bool:
    is_prose = value.lower() in _STATES - {"correct", "my", "the", "a"} or _PLACE.match(value)
    return bool(value) and not is_prose and not (value == "correct" and not _is_followed_by_words(text, end))


def _is_secret(kind: str, value: str, previous: str, is_named: bool) -> bool:
    if kind == "number" and _DIGITS.fullmatch(value) and not _TERM.fullmatch(value):
        is_a_date = re.fullmatch(r"\d{4}-\d\d-\d\d", value)
        return not is_a_date and (
            is_named or (len(value) >= 6 and "-" in value and not _HASH.fullmatch(value))
        )
    if is_named and kind != "login" and re.fullmatch(r"\d{4,}(?:-\d{4,})++|\d{8,}", value):
        return True
    if INTEGRITY.match(value):
        return False
    if _PLACE.match(value) or _TERM.fullmatch(value) or _NAMES_A_HASH.match(previous):
        return False
    if _HASH.fullmatch(value):
        return is_named and kind != "login"
    if not is_named:
        return _is_strong(value) or (kind == "password" and bool(_WORD_AND_DIGITS.fullmatch(value)))
    if kind in ("password", "phrase"):
        return len(value) >= 4 and value.lower() not in _STATES and not _PARTICIPLE.fullmatch(value)
    return _is_odd(value) or (kind == "key" and len(value) >= 16 and "_" not in value)


def _classes(value: str) -> int:
    tests = str.isupper, str.islower, str.isdigit, _SYMBOL.match
    return sum(any(map(test, value)) for test in tests)


def _is_odd(value: str) -> bool:
    """Not a word, a number or a name in code."""
    has_letters = any(map(str.isalpha, value))
    return (
        len(value) >= 6
        and has_letters
        and bool(re.search(r"\d|[!@#$%^&*+]", value))
        and not _PLACE.match(value)
    )


def _is_strong(value: str) -> bool:
    """Hardly anything but a password or a key looks so."""
    if " " in value or not _is_odd(value) or _HASH.fullmatch(value) or _TERM.fullmatch(value):
        return False
    longest = max(re.split(r"[-_./]", value), key=len)
    is_random = len(longest) >= 14 and len(re.findall(r"\d[A-Za-z]", longest)) >= 2
    return is_random or (len(value) >= 8 and _classes(value.strip("*")) >= 3 and not value.endswith("V2"))


def _passes_luhn(number: str) -> bool:
    digits = [int(one) for one in reversed(number) if one.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
