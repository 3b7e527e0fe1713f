"""Puts values where an action's settings say `{name}`. No I/O.

A value is put in once and never read again, so it cannot add a level to a topic or a key to the data.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from cns_bridge.errors import PacketError
from cns_bridge.protocol.topics import check_topic, word_of

Values = Mapping[str, Any]

_NAME = r"[^\W\d][\w.-]*"
_BLANK = re.compile(rf"\{{(?P<literal>\{{{_NAME}\}})\}}|\{{(?P<name>{_NAME})(?::\.(?P<decimals>\d)f)?\}}")
_CONTROLS = r"\x00-\x1f\x7f-\x9f\ud800-\udfff"  # for which a broker may end the connection
_LONGEST_MQTT_NAME = 65535


class MissingValueError(PacketError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no value for {{{name}}}")
        self.name = name


def names_in(template: str) -> list[str]:
    return [blank["name"] for blank in _BLANK.finditer(template) if blank["name"]]


def stand_ins(template: str) -> str:
    """With a word in each blank, for checking the rest."""
    return _BLANK.sub(lambda blank: blank["literal"] or "x", template)


def fill_text(template: str, values: Values) -> str:
    return _fill(template, values, lambda name, text: text)


def fill_data(template: Any, values: Values) -> Any:
    """A text that is one blank and nothing else takes its value's JSON type. Keys stay as they are."""
    if isinstance(template, dict):
        return {key: fill_data(inner, values) for key, inner in template.items()}
    if isinstance(template, list):
        return [fill_data(inner, values) for inner in template]
    if not isinstance(template, str):
        return template
    if (blank := _BLANK.fullmatch(template)) and blank["name"] and not blank["decimals"]:
        return _look_up(blank["name"], values)
    return fill_text(template, values)


def fill_topic(template: str, values: Values) -> str:
    """Each value becomes one word, as a level of an MQTT name does: `Living room` gives `living_room`."""
    return check_topic(_fill(template, values, lambda name, text: word_of(text)))


def fill_mqtt_name(template: str, values: Values) -> str:
    name = check_mqtt_name(_fill(template, values, _as_level))
    if name.startswith("$") and not template.startswith("$"):
        raise PacketError(f"{name!r:.80} starts with '$', which marks the broker's own topics")
    return name


def check_mqtt_name(name: str) -> str:
    if not name or re.search(f"[+#{_CONTROLS}]", name) or len(name.encode()) > _LONGEST_MQTT_NAME:
        raise PacketError(f'{name!r:.80} is not one MQTT topic, such as "zigbee2mqtt/hall lamp/set"')
    return name


def _as_level(name: str, text: str) -> str:
    if not text or re.search(f"[/+#{_CONTROLS}]", text):
        raise PacketError(f"{{{name}}} is {text!r:.80}, which cannot be one level of an MQTT topic")
    return text


def _fill(template: str, values: Values, fit: Callable[[str, str], str]) -> str:
    def replacement(blank: re.Match[str]) -> str:
        name = blank["name"]
        return blank["literal"] or fit(name, _as_text(_look_up(name, values), blank["decimals"]))

    return _BLANK.sub(replacement, template)


def _as_text(value: Any, decimals: str | None) -> str:
    if decimals and not isinstance(value, bool):
        with suppress(TypeError, ValueError, OverflowError):
            return f"{float(value):.{decimals}f}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _look_up(name: str, values: Values) -> Any:
    if (value := _follow(values, name)) is None:
        raise MissingValueError(name)
    return value


def _follow(outer: Any, path: str) -> Any:
    """Dots go down, unless the rest is a key itself, as `PM2.5` is."""
    if isinstance(outer, Mapping) and path in outer:
        return outer[path]
    key, _, rest = path.partition(".")
    inner = outer.get(key) if isinstance(outer, Mapping) else None
    if isinstance(outer, list):
        with suppress(ValueError, IndexError):
            inner = outer[int(key)]
    return _follow(inner, rest) if rest and inner is not None else inner
