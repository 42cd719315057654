"""The unit tests, the main system tests and the Pascal binding, on the Windows build."""

import shutil
import sys
from pathlib import Path

from examples import check_exercise
from harness import REPOSITORY
from wine import BUILD, FERRY_EXE, wine_prefix  # noqa: F401

SYSTEM_TESTS = [
    *(f"messaging/test_{name}.py" for name in "sending receiving topics keys requests".split()),
    "network/test_failover.py",
    "gateways/test_mllp_answers.py",
    "gateways/test_http_sending.py",
    "security/test_accounts.py",
    "security/test_audit_chain.py",
    "admin/test_alerts.py",
    "store/test_compatibility.py",
]
# Parts of the names of the tests that need Unix, by what they need.
LEFT_OUT = {
    "a shell": [
        "a_closed_output",
        "output_cut_midway",
        "a_closed_pipe",
        "cannot_be_saved_whole",
        "own_receiver_can_answer",
    ],
    "its names for files and zones": ["wrong_calls_and_refusals", "no_sent_name_reaches", "in_local_time"],
    "files without a name": ["a_body_that_is_flowing", "a_receiver_killed_midway"],
    "a look into a Unix pipe, which Wine lacks": ["lines_go_as_they_come"],
    "ELF": ["all_that_it_was_released_with", "until_its_use_is_on_the_disk"],
}


def test_the_unit_tests_pass(bench):
    bench.cli("--test-dir", BUILD, "--parallel", 2, "--output-on-failure", program="ctest", timeout=3600)


def test_the_main_system_tests_pass(bench):
    chosen = " and ".join(f"not {name}" for names in LEFT_OUT.values() for name in names)
    words = ["-m", "pytest", "--quiet", "--numprocesses", 2, "-k", chosen, *SYSTEM_TESTS]
    folder, env = REPOSITORY / "tests/system", {"FERRY": str(FERRY_EXE)}
    bench.cli(*words, program=sys.executable, cwd=folder, env=env, timeout=3600)


def test_the_pascal_binding_works_throughout(bench, network):
    """Debian has Free Pascal's units for Windows only as source, so the compiler builds them too."""
    [library] = Path("/usr/share/fpcsrc").glob("*/rtl")
    paths = [
        library / each
        for each in "win64 win win/wininc inc x86_64 objpas objpas/sysutils objpas/classes".split()
    ]
    options = ["-n", "-Twin64", "-v0e", "-FE."]
    for_units = [*options, "-Sg", *(f"-F{kind}{path}" for path in paths for kind in "iu")]
    bench.cli(*for_units, "-Us", library / "win64/system.pp", program="fpc")
    for unit in ("win64/buildrtl.pp", "inc/uuchar.pp"):
        bench.cli(*for_units, library / unit, program="fpc")
    source = shutil.copy(REPOSITORY / "tests/system/clients/bindings/Exercise.pas", bench.folder)
    bench.cli(*options, "-Mdelphiunicode", "-Fcutf8", f"-Fu{REPOSITORY}/client/pascal", source, program="fpc")
    shutil.copy(BUILD / "ferry.dll", bench.folder)
    check_exercise(bench, network, [bench.folder / "Exercise.exe"])
