"""Builds each cext/NAME.pyx as cns_bridge._native.NAME. Everything else is in pyproject.toml."""

import os
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORES = os.cpu_count() or 1
HEADERS = sorted(str(path) for path in Path("cext").glob("*.h"))
# The largest first, so that no core is left compiling one alone at the end.
SOURCES = sorted(Path("cext").glob("*.pyx"), key=lambda path: -path.stat().st_size)
# Python's own flags ask for debug information, which is slow to make. CFLAGS=-g brings it back.
WANTS_DEBUG = any(flag.startswith("-g") for flag in os.environ.get("CFLAGS", "").split())


class BuildOnEveryCore(build_ext):
    """Cython runs here, and not on import, so that metadata and the sdist do without it."""

    def run(self) -> None:
        from Cython.Build import cythonize

        translated = cythonize(
            self.extensions,
            nthreads=CORES,
            build_dir="build/cython",
            # autotestdict would add a __test__ attribute that the stubs do not have.
            compiler_directives={"language_level": 3, "autotestdict": False},
        )
        sources = {extension.name: extension.sources for extension in translated}
        for extension in self.extensions:
            extension.sources = sources[extension.name]
        self.parallel = self.parallel or CORES
        super().run()


if __name__ == "__main__":
    setup(
        cmdclass={"build_ext": BuildOnEveryCore},
        ext_modules=[
            Extension(
                f"cns_bridge._native.{source.stem}",
                [str(source)],
                depends=HEADERS,
                include_dirs=["cext"],
                extra_compile_args=[] if WANTS_DEBUG else ["-g0"],
            )
            for source in SOURCES
        ],
    )
