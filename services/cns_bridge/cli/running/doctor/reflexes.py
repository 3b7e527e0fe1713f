"""Whether every stored reflex can be loaded, and has a name of its own."""

from collections.abc import Iterator

from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.operating.reflexes import effect, open_store
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import HOW_TO_CLEAR
from cns_bridge.runtime.settings import Settings


def check_reflexes(session: Session, settings: Settings) -> Iterator[Finding]:
    from cns_bridge.pincher.survey import set_aside_in

    with open_store(session.home) as store:
        reflexes = {reflex.name: reflex for reflex in store.reflexes()}
        for item in set_aside_in(store, session.home):
            yield Finding("reflexes", "fault", f"in {store.path}, {item}; {HOW_TO_CLEAR}")
    for names in Names(reflexes).clashes():
        listed = " and ".join(f"{name!r} ({effect(reflexes[name])})" for name in names)
        way_out = "teach the examples of one to the other, or forget one"
        yield Finding("reflexes", "warning", f"{listed} differ only in case; {way_out}")
