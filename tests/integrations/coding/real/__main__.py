"""Installs the pinned clients, then runs pytest with these arguments where only loopback exists."""

import os
import sys

from tests.integrations.coding.real.isolation import install, offline

install()
command = offline(
    sys.executable, "-m", "pytest", "-m", "clients", *(sys.argv[1:] or ["tests/integrations/coding/real"])
)
os.execvp(command[0], command)
