"""The pytest plug-in: the `faults` fixture and the `faultsweep` marker.

A test that uses either runs in child processes, so that a crash or a hang ends only that test.
"""

from typing import cast

import pytest

from ._faults import Faults

DEFAULT_TIMEOUT_S = 30.0
CHILD_PLUGIN = "faultsweep-child"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("faultsweep").addoption(
        "--faultsweep-timeout",
        type=float,
        metavar="S",
        help=f"the seconds from the start of a `faults` block after which its test counts as hung (default: {DEFAULT_TIMEOUT_S:g}), "
        "and the time limit of each run of a test with the `faultsweep` marker",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "faultsweep(api=None, raises=None, **options): run the test once for each site that can fail; "
        "each time it must pass, or raise `raises`, or else an exception that names the cause",
    )


@pytest.fixture
def faults(request: pytest.FixtureRequest) -> Faults:
    """Injects faults for the length of a `with` block: `refuse`, `limit` and `inject`."""
    child = request.config.pluginmanager.get_plugin(CHILD_PLUGIN)
    if child is None:
        raise pytest.UsageError(
            "`faults` must be an argument of the test or of one of its fixtures, so that the test can be started "
            "under faultsweep; `request.getfixturevalue` comes too late for that"
        )
    return cast("Faults", child.faults)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.pluginmanager.has_plugin(CHILD_PLUGIN):
        return
    for index, item in enumerate(items):
        if isinstance(item, pytest.Function) and (item.get_closest_marker("faultsweep") or uses_our_fixture(item)):
            from ._parent import stand_in_for

            items[index] = stand_in_for(item)


def uses_our_fixture(test: pytest.Function) -> bool:
    """A project may have a fixture or a parameter of its own that is called `faults`."""
    if "faults" not in test.fixturenames:
        return False
    for definition in reversed(test._fixtureinfo.name2fixturedefs.get("faults", [])):
        if "faults" not in definition.argnames:
            return bool(definition.func.__module__ == __name__)
    return False
