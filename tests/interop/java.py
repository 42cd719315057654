"""Compiles and runs the Java in one folder, with the libraries that Maven fetches for its pom.xml."""

import functools
import re
import shutil
import subprocess

from harness import REPOSITORY

LIST_LIBRARIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
# These programs are short, so compiling them well while they run would cost more than it saves.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
SUITE_SECONDS = 600


def run_tool(*words, cwd=None):
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, capture_output=True, text=True, timeout=SUITE_SECONDS
    )
    assert done.returncode == 0, f"{words[0]} failed:\n{done.stdout}{done.stderr}"


@functools.cache
def class_path(folder):
    output = REPOSITORY / "build" / "interop" / folder.relative_to(REPOSITORY)
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    listing = output / "libraries"
    run_tool("mvn", "--quiet", "--batch-mode", LIST_LIBRARIES, f"-Dmdep.outputFile={listing}", cwd=folder)
    libraries = listing.read_text()
    lint = ["-Xlint:all,-path,-classfile,-try", "-Werror"]
    run_tool("javac", *lint, "-encoding", "UTF-8", "-cp", libraries, "-d", output, *folder.glob("*.java"))
    return f"{output}:{folder}:{libraries}"


def run(bench, folder, *words, properties=None, env=None):
    """Returns the process, which has ended."""
    defines = [f"-D{name}={value}" for name, value in (properties or {}).items()]
    words = [*QUICK_START, "-cp", class_path(folder), *defines, *words]
    env = {"LC_ALL": "C.UTF-8", **(env or {})}
    return bench.cli(*words, program="java", name="java", env=env, expect=None, timeout=SUITE_SECONDS)


def run_junit(bench, folder, classes, properties):
    """Returns how many tests ran. All must pass."""
    process = run(bench, folder, "org.junit.runner.JUnitCore", *classes, properties=properties)
    passed = re.search(r"^OK \((\d+) tests?\)", process.stdout, re.MULTILINE)
    if process.returncode != 0 or not passed:
        report = re.sub(r"\n\s+at (org\.junit|junit\.|java\.base|io\.netty).*", "", process.stdout)
        raise AssertionError(report[-12_000:] + process.stderr[-2000:])
    return int(passed[1])
