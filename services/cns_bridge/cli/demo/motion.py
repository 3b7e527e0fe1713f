"""Chapter."""

from cns_bridge.cli.demo.stage import Stage

SETTINGS = ""


def tour(stage: Stage) -> None:
    pass
