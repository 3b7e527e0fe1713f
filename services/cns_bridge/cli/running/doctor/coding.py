"""Whether each coding agent is still as `cns setup` left it."""

import shlex
import shutil
from collections.abc import Iterator

from cns_bridge import _extras
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import clients
from cns_bridge.runtime.settings import Settings


def check_setups(session: Session, settings: Settings) -> Iterator[Finding]:
    from cns_bridge.integrations.coding import projects

    for name, folders in projects.shared_names(session.home).items():
        yield Finding("warning", projects.sharing_warning(name, folders))
    for plan in projects.recorded(session.home):
        client = clients.named(plan.client)
        subject = f"{client.title} in {plan.project}"
        setup = shlex.join(["cns", "setup", client.name, "--project", str(plan.project)])
        again = (
            setup if plan.tools else shlex.join(["cns", "hooks", "install", "--project", str(plan.project)])
        )
        if not plan.project.is_dir():
            yield Finding("warning", f"{subject}: the folder is gone; forget it with: {setup} --remove")
            continue
        try:
            if plan.tools:
                _extras.require("mcp", "cns mcp")
            faults = projects.faults(plan)
        except CnsError as error:
            faults = [str(error)]
        missing = [] if shutil.which(client.name) else [f"'{client.name}' is not on the PATH"]
        warnings = [*missing, *client.risks(plan), *client.untrusted(plan)]
        yield from (Finding("fault", f"{subject}: {fault}; run: {again}") for fault in faults)
        yield from (Finding("warning", f"{subject}: {warning}") for warning in warnings)
        if not faults:
            yield Finding("ok", f"{subject} is set up as {plan.name}")
