"""Re-exports that load on first use, so that a short-lived program imports only what it touches."""

import sys
from collections.abc import Callable
from importlib import import_module


def lazy_exports(
    package: str, modules: dict[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """The `__getattr__`, `__dir__` and `__all__` of `package`. `modules` maps a module to the names it provides.

    A module of the package itself can be listed as its own name. It is left out of `__all__`.
    """
    homes = {name: module for module, names in modules.items() for name in names.split()}
    namespace = vars(sys.modules[package])

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(homes[name])
        namespace[name] = module if module.__name__ == f"{package}.{name}" else getattr(module, name)
        return namespace[name]

    public = sorted(name for name, module in homes.items() if module != f"{package}.{name}")
    return load, lambda: sorted({*namespace, *homes}), public
