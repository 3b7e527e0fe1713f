"""Whether endpoints are there, and have their models."""

import asyncio
from collections.abc import Mapping
from typing import Literal

from cns_bridge.errors import WorkFailed
from cns_bridge.integrations.model.endpoint import Endpoint
from cns_bridge.runtime.settings.models import ModelSettings

Health = tuple[Literal["ok", "warning", "fault"], str]

_PATIENCE = 10.0
_NO_LIST = (400, 404, 405, 429, 501)


def probe_all(models: Mapping[str, ModelSettings]) -> dict[str, Health]:
    async def together() -> list[Health]:
        return await asyncio.gather(*map(_probe, models.values()))

    return dict(zip(models, asyncio.run(together()), strict=True))


async def _probe(settings: ModelSettings) -> Health:
    endpoint, url = Endpoint(settings), settings.url
    try:
        status, names = await endpoint.models(min(_PATIENCE, settings.timeout))
    except WorkFailed as error:
        return "fault", str(error)
    finally:
        await endpoint.close()
    if settings.key_env and not endpoint.has_key and status < 500:
        return (
            "warning",
            f"{url} is there, but {settings.key_env} is not set here; the bus needs it at its start",
        )
    if status in (401, 403):
        return "fault", f"{url} answered {status}; check {settings.key_env or 'whether it needs key_env'}"
    if status not in (200, *_NO_LIST):
        return "fault", f"{url} answered {status}"
    if names is None:
        return (
            "warning",
            f"{url} is there, but gave no list of models ({status}); if questions fail, check url",
        )
    if not {settings.model, f"{settings.model}:latest"}.intersection(names):
        return (
            "warning",
            f"{url} does not list {settings.model!r}; it has {', '.join(names[:5]) or 'no model'}",
        )
    return "ok", f"{url} has {settings.model}"
