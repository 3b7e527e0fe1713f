"""Turns a view's data into HTML. Every value is escaped, and its control characters are spelt out."""

import json
import shlex
import sqlite3
import time
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cns_bridge.bus.disk.outlook import part_name, rough_size
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views import VIEWS, view_at
from cns_bridge.integrations.console.views.common import Fields, address, key_of
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating import wording
from cns_bridge.operating.reflexes import effect
from cns_bridge.operating.services import ailments
from cns_bridge.protocol import envelope
from cns_bridge.protocol.text import error_line, one_line, printable
from cns_bridge.timing.moments import local_time
from cns_bridge.timing.spans import format_span, rough_span

_LONGEST = 20_000


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _cut(text: str, most: int = _LONGEST) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _moment(moment: float) -> str:
    """The time if it was today, and else the day and the minute."""
    then = time.localtime(moment)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%d %b %H:%M", then)


def _countdown(deadline: float) -> str:
    left = max(0, int(deadline - time.time()))
    return f"{left // 60}:{left % 60:02}" if left < 7200 else rough_span(left)


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(address=address, views=VIEWS, wording=wording)
_templates.filters.update(
    ago=lambda moment: rough_span(max(0, time.time() - moment)),
    attachments=lambda packet: envelope.listed(packet.body.data),
    clock=local_time,
    countdown=_countdown,
    counted=wording.counted,
    cut=_cut,
    error_line=error_line,
    effect=effect,
    json=lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent),
    key=key_of,
    line=one_line,
    moment=_moment,
    number=wording.number,
    pace=format_span,
    part_name=part_name,
    size=rough_size,
    span=rough_span,
)


def page(watch: Watch, path: str, query: Fields) -> tuple[str, int]:
    """With its status code."""
    main, code = _main(watch, path, query)
    frame = {"path": path, "view": view_at(path), "count": watch.count(), "home": str(watch.home.path)}
    return _templates.get_template("page.html").render(
        **frame, main=main, notices=_notices(watch), pace=_pace(watch)
    ), code


def update(watch: Watch, path: str, query: Fields) -> dict[str, Any]:
    main = _main(watch, path, query)[0]
    return {"count": watch.count(), "notices": _notices(watch), "pace": _pace(watch), "main": main}


def _pace(watch: Watch) -> str:
    return "Heavy traffic: slower updates" if watch.is_heavy() else ""


def _main(watch: Watch, path: str, query: Fields) -> tuple[Markup, int]:
    view = view_at(path)
    try:
        template, facts, code = view.template, view.read(watch, query), 200
    except (CnsError, OSError, sqlite3.Error) as error:
        template, facts = "problem.html", {"problem": str(error)}
        code = 404 if isinstance(error, CnsError) else 503
    return Markup(_templates.get_template(template).render(**facts, query=query, title=view.title)), code


def _notices(watch: Watch) -> Markup:
    home = watch.home
    facts = {
        "ailments": ailments(watch.services.value),
        "settings_are_sound": not watch.settings.trouble,
        "home_option": "" if home.path == Home().path else f" --home {shlex.quote(str(home.path))}",
        "troubles": watch.troubles(),
        "late": watch.presses.late(),
    }
    return Markup(_templates.get_template("notices.html").render(facts))
