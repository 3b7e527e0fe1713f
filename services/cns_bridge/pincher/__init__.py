"""Reflexes: teach phrases, and match a stimulus to them without a language model. Needs no bus.

    with Reflexes() as reflexes:
        reflexes.teach("stop", "stop the engine", "halt", action="stop")
        reflexes.match("stop the engine now")

Names load on first use, so that the light modules of this package import no numpy.
"""

from typing import TYPE_CHECKING

from cns_bridge._lazy import lazy_exports

if TYPE_CHECKING:
    from cns_bridge.contracts.reflex import (
        EXACT_FROM,
        SIMILAR_FROM,
        MatchType,
        PincherHook,
        ReflexMatch,
        ReflexTrigger,
    )
    from cns_bridge.pincher.embedders import Embedder, load_embedder
    from cns_bridge.pincher.evaluation import Evaluation
    from cns_bridge.pincher.files import read_cases, read_lessons, write_lessons
    from cns_bridge.pincher.matcher import Matcher
    from cns_bridge.pincher.records import Entry, Lesson, Match, Reflex, ReflexError, Review, Taught
    from cns_bridge.pincher.reflexes import Reflexes
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "cns_bridge.pincher.embedders": "Embedder load_embedder",
            "cns_bridge.pincher.evaluation": "Evaluation",
            "cns_bridge.pincher.files": "read_cases read_lessons write_lessons",
            "cns_bridge.pincher.matcher": "Matcher",
            "cns_bridge.pincher.records": "Match Entry Lesson Reflex ReflexError Review Taught",
            "cns_bridge.pincher.reflexes": "Reflexes",
            "cns_bridge.contracts.reflex": "EXACT_FROM SIMILAR_FROM MatchType PincherHook ReflexMatch ReflexTrigger",
        },
    )

__all__ = [
    "EXACT_FROM",
    "SIMILAR_FROM",
    "Embedder",
    "Entry",
    "Evaluation",
    "Lesson",
    "Match",
    "MatchType",
    "Matcher",
    "PincherHook",
    "Reflex",
    "ReflexError",
    "ReflexMatch",
    "ReflexTrigger",
    "Reflexes",
    "Review",
    "Taught",
    "load_embedder",
    "read_cases",
    "read_lessons",
    "write_lessons",
]
