"""Turns bytes into text, and makes a sender's text safe to show, so that it cannot drive a terminal."""

import re
from json import detect_encoding

from cns_bridge.errors import MalformedError

# Controls other than tab and line ends, the bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_text(data: bytes, *, only_utf8: bool = False, errors: str = "strict") -> str:
    """The text of UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Raises MalformedError.

    `only_utf8` is for bytes that are no saved file, in which a zero byte is no sign of UTF-16.
    """
    try:
        return data.decode("utf-8-sig" if only_utf8 else detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        read = data[: error.start].decode(error.encoding, "replace")
        raise MalformedError(
            f"the file is not {error.encoding} text; save it as UTF-8", read, len(read)
        ) from None


def printable(text: str) -> str:
    """The text with each control character spelt out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int = 100) -> str:
    """The start of the text, printable and on one line."""
    line = printable(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1] + "…"


def both_ends(text: str, most: int) -> str:
    """At most `most` characters of an error. Its cause comes last, so what is left out is near the start."""
    if len(text) <= most:
        return text
    start = most // 3
    return f"{text[:start]} … {text[start + 3 - most :]}"


def error_line(text: str, width: int = 100) -> str:
    """As `one_line`, but with the end."""
    return both_ends(printable(" ".join(both_ends(text, 40 * width).split())), width)
