"""The `cns` command. Each command's module is imported only when that command runs."""


def main() -> None:
    from cns_bridge.cli.app import cns

    cns(prog_name="cns")
