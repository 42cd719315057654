"""The fixtures of the system tests. harness/__init__.py shows how a test uses them."""

import shutil

import pytest

pytest.register_assert_rewrite("harness")

from harness import FERRY, Bench, Network  # noqa: E402

BENCH = pytest.StashKey[Bench]()


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_configure(config):
    if not FERRY.is_file():
        raise pytest.UsageError(f"{FERRY} does not exist; run ./dev build, or set FERRY to the program")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and BENCH in item.stash:
        report.sections.extend(item.stash[BENCH].log_tails())


@pytest.fixture
def bench(request, tmp_path):
    """Processes, ports and proxies that end with the test, and a folder for them."""
    bench = request.node.stash[BENCH] = Bench(tmp_path)
    yield bench
    try:
        bench.close()
    finally:
        shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def network(bench):
    """Builds a network of real nodes and starts it: see Network."""
    return lambda nodes, **options: Network(bench, nodes, **options)
