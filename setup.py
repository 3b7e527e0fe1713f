"""Builds each cext/NAME.pyx as cns_bridge._native.NAME. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

HEADERS = sorted(str(path) for path in Path("cext").glob("*.h"))

setup(
    ext_modules=cythonize(
        [
            # cythonize swaps each source for its C file, so only `depends` gets the .pyx into the sdist.
            Extension(
                f"cns_bridge._native.{source.stem}",
                [str(source)],
                depends=[str(source), *HEADERS],
                include_dirs=["cext"],
            )
            for source in sorted(Path("cext").glob("*.pyx"))
        ],
        build_dir="build/cython",
        # autotestdict would add a __test__ attribute that the stubs do not have.
        compiler_directives={"language_level": 3, "autotestdict": False},
    )
)
