"""The small C libraries beside the tests that are preloaded into `ferry`."""

import functools
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="ferry-preload-")


@functools.cache
def preloading(name):
    """The environment for NAME.c."""
    library = Path(_folder().name) / f"{name}.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.c")], check=True
    )
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
