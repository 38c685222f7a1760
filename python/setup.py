"""Builds libsheaf with Go, and the extension against it. pyproject.toml has the rest."""

import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

LIBRARY = Path(__file__).resolve().parent.parent / "libsheaf"


class BuildWithGo(build_ext):  # type: ignore[misc]
    def build_extension(self, ext: Extension) -> None:
        library = Path(self.get_ext_fullpath(ext.name)).resolve().with_name("libsheaf.so")
        flags = ["-buildmode=c-shared", "-trimpath", "-ldflags=-s"]
        subprocess.run(["go", "build", *flags, "-o", library], cwd=LIBRARY, check=True)
        library.with_suffix(".h").unlink(missing_ok=True)
        ext.library_dirs.append(str(library.parent))
        super().build_extension(ext)


native = Extension(
    "sheaf._native",
    ["native.c"],
    include_dirs=[str(LIBRARY)],
    libraries=["sheaf"],
    runtime_library_dirs=["$ORIGIN"],
    py_limited_api=True,
)
setup(
    ext_modules=[native],
    cmdclass={"build_ext": BuildWithGo},
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"force": True}},
)
