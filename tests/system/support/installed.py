"""Installs the build that FERRY comes from, and builds programs against that, outside the checkout."""

import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import FERRY

BUILD = FERRY.parent
C_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]


def tool(*words, cwd=None, env=None):
    """Returns what it printed."""
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, f"{shlex.join(map(str, words))} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def cached(name):
    """A variable of the build."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def sanitized(sanitizer="-fsanitize"):
    return (BUILD / "CMakeCache.txt").exists() and sanitizer in cached("CMAKE_CXX_FLAGS")


class Installation:
    """Each way to build returns the words that run the program."""

    def __init__(self):
        self._temporary = tempfile.TemporaryDirectory(prefix="ferry-installed-")
        self.folder = Path(self._temporary.name)
        # Moved, so that anything which remembers its prefix fails.
        tool("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.prefix = (self.folder / "first").rename(self.folder / "prefix")
        self.libraries = self.prefix / cached("CMAKE_INSTALL_LIBDIR")
        self.examples = self.prefix / "share/doc/ferry/client/examples"
        self._finding_library = ["env", f"LD_LIBRARY_PATH={self.libraries}", "LC_ALL=C.UTF-8"]

    def pkg_config(self, *words):
        env = {"PKG_CONFIG_PATH": str(self.libraries / "pkgconfig")}
        return shlex.split(tool("pkg-config", *words, "ferry", env=env))

    def c(self, source, static=False):
        program = self._new_folder() / source.stem
        flags = self.pkg_config("--cflags", "--libs", *["--static"] * static)
        if static:
            flags[flags.index("-lferry")] = "-l:libferry.a"
        tool("gcc", *C_FLAGS, source, *flags, "-o", program)
        return [program] if static else [*self._finding_library, program]

    @functools.cache
    def cmake(self, source_folder):
        """Returns the build folder."""
        folder = self._new_folder()
        settings = [
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
            "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror",
        ]
        tool("cmake", "-G", "Ninja", "-S", source_folder, "-B", folder, *settings)
        tool("cmake", "--build", folder)
        return folder

    def csharp(self, source):
        folder = self._new_folder()
        compiler = ["mcs", "-warn:4", "-warnaserror", "-codepage:utf8"]
        binding = folder / "Ferry.Client.dll"
        tool(*compiler, "-target:library", f"-out:{binding}", *self.prefix.glob("share/ferry/csharp/*.cs"))
        tool(*compiler, f"-reference:{binding}", f"-out:{folder}/program.exe", source)
        return [*self._finding_library, "mono", folder / "program.exe"]

    def pascal(self, source, *options):
        """With checks of ranges and overflows."""
        folder = self._new_folder()
        paths = [f"-Fu{self.prefix}/share/ferry/pascal", f"-Fl{self.libraries}", f"-FE{folder}"]
        tool("fpc", "-v0ewnh", "-Sewnh", "-Cro", *paths, *options, shutil.copy(source, folder))
        return [*self._finding_library, folder / source.stem]

    def _new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))


@functools.cache
def installation():
    """The one of this process, which removes it at its end."""
    if sanitized():
        pytest.skip("a library with sanitizers needs programs that have them too")
    return Installation()
