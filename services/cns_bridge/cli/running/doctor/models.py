"""Whether each model's endpoint is there. It is asked for its list of models, which costs nothing."""

from collections.abc import Iterator

from cns_bridge import _extras
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.runtime.settings import Settings


def check_models(session: Session, settings: Settings) -> Iterator[Finding]:
    if settings.models:
        _extras.check("model", f"[models.{next(iter(settings.models))}]")
        from cns_bridge.integrations.model.probe import probe_all

        for name, (status, detail) in probe_all(settings.models).items():
            yield Finding("models", status, f"{name}: {detail}")
