"""Reflexes: teach phrases, and match a stimulus to them without a language model. Needs no bus.

    with Reflexes() as reflexes:
        reflexes.teach("stop", "stop the engine", "halt", action="stop")
        reflexes.match("stop the engine now")

Names load on first use, so that the light modules of this package import no numpy.
"""

from typing import TYPE_CHECKING

from cns_bridge._lazy import lazy_exports

if TYPE_CHECKING:
    from cns_bridge.contracts.reflex import EXACT_FROM as EXACT_FROM
    from cns_bridge.contracts.reflex import SIMILAR_FROM as SIMILAR_FROM
    from cns_bridge.contracts.reflex import MatchType as MatchType
    from cns_bridge.contracts.reflex import PincherHook as PincherHook
    from cns_bridge.contracts.reflex import ReflexMatch as ReflexMatch
    from cns_bridge.contracts.reflex import ReflexTrigger as ReflexTrigger
    from cns_bridge.pincher.embedders import Embedder as Embedder
    from cns_bridge.pincher.embedders import load_embedder as load_embedder
    from cns_bridge.pincher.evaluation import Evaluation as Evaluation
    from cns_bridge.pincher.files import read_cases as read_cases
    from cns_bridge.pincher.files import read_lessons as read_lessons
    from cns_bridge.pincher.files import write_lessons as write_lessons
    from cns_bridge.pincher.matcher import Matcher as Matcher
    from cns_bridge.pincher.records import Entry as Entry
    from cns_bridge.pincher.records import Lesson as Lesson
    from cns_bridge.pincher.records import Match as Match
    from cns_bridge.pincher.records import Reflex as Reflex
    from cns_bridge.pincher.records import ReflexError as ReflexError
    from cns_bridge.pincher.records import Review as Review
    from cns_bridge.pincher.records import Taught as Taught
    from cns_bridge.pincher.reflexes import Reflexes as Reflexes
else:
    __getattr__, __dir__, __all__ = lazy_exports(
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
