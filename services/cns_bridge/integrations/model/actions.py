"""The offered actions as a model is shown them: as lines of its instructions, and as tools. No I/O."""

import json
import re
from typing import Any
from zlib import crc32

from cns_bridge.contracts.slots import Offer, Signature, SlotKind

# Servers give no log-probabilities for a tool call, and models write no text beside one.
CONFIDENCE = "confidence"
_MOST_LISTED = 100


def tool_name(action: str) -> str:
    """Endpoints take up to 64 ASCII letters, digits, `_` and `-`."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", action)
    if plain == action and len(action) <= 64:
        return action
    return f"{plain[:55]}_{crc32(action.encode(errors='replace')):08x}"


def confidence_key(offer: Offer) -> str:
    """The tool's argument for the confidence, which no slot has for its name."""
    key = CONFIDENCE
    while any(key in form for form in offer.signature.forms):
        key += "_"
    return key


def line_for(action: str, offer: Offer) -> str:
    forms = offer.signature.forms
    slots = " or ".join(
        json.dumps(
            {name: _in_words(kind, offer.signature) for name, kind in form.items()}, ensure_ascii=False
        )
        for form in forms
    )
    line = f"- {action}: {offer.description}" if offer.description else f"- {action}"
    return f"{line} (slots: {slots})" if any(forms) else line


def tool_for(action: str, offer: Offer) -> dict[str, Any]:
    signature, kinds = offer.signature, dict[str, list[SlotKind]]()
    for form in signature.forms:
        for name, kind in form.items():
            if kind not in kinds.setdefault(name, []):
                kinds[name].append(kind)
    properties = {}
    for name, choices in kinds.items():
        schemas = [_schema(kind, signature) for kind in choices]
        properties[name] = schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
    key = confidence_key(offer)
    properties[key] = {"type": "number", "description": "how sure you are, from 0 to 1"}
    required = [name for name in kinds if all(name in form for form in signature.forms)]
    parameters = {"type": "object", "properties": properties, "required": [*required, key]}
    function = {
        "name": tool_name(action),
        "description": offer.description or action,
        "parameters": parameters,
    }
    return {"type": "function", "function": function}


def _schema(kind: SlotKind, signature: Signature) -> dict[str, Any]:
    if kind.kind in ("number", "duration"):
        bounds = {"minimum": kind.least, "maximum": kind.most} if kind.least is not None else {}
        return {"type": "number", **bounds, **({"description": "seconds"} if kind.kind == "duration" else {})}
    listed = signature.lists.get(kind.list or "", ())
    return {"type": "string", **({"enum": list(listed)} if 0 < len(listed) <= _MOST_LISTED else {})}


def _in_words(kind: SlotKind, signature: Signature) -> str:
    if kind.kind == "list":
        listed = signature.lists.get(kind.list or "", ())
        more = f", and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
        return f"one of: {', '.join(listed[:_MOST_LISTED])}{more}"
    words = {"number": "a number", "duration": "a number of seconds", "text": "text"}[kind.kind]
    return words if kind.least is None else f"{words} from {kind.least:g} to {kind.most:g}"
