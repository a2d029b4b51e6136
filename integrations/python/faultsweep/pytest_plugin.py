"""The pytest plug-in: the `faults` fixture and the `faultsweep` marker.

A test that uses either runs in child processes, so that a crash or a hang ends only that test.
"""

import os
import sys
from collections.abc import Generator
from typing import cast

import pytest

from ._faults import Faults
from ._native import command

DEFAULT_TIMEOUT_S = 30.0
CHILD_PLUGIN = "faultsweep-child"
# The command sets this for a program that it gives the stand-in CUDA device.
SIMULATED_BYTES = "FAULTSWEEP_SIMULATED_BYTES"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("faultsweep").addoption(
        "--faultsweep-timeout",
        type=float,
        metavar="S",
        help=f"the seconds from the start of a `faults` block after which its test counts as hung (default: {DEFAULT_TIMEOUT_S:g}), "
        "and the time limit of each run of a test with the `faultsweep` marker",
    )
    parser.getgroup("faultsweep").addoption(
        "--faultsweep-simulate",
        metavar="cuda[:SIZE]",
        help="give every test a stand-in CUDA device, whose kernels compute nothing (default size: 24GiB)",
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Starts pytest again on the stand-in device, so that a `skipif` or a conftest.py sees it too."""
    device = getattr(early_config.known_args_namespace, "faultsweep_simulate", None)
    if device is not None and SIMULATED_BYTES not in os.environ:
        sys.stdout.flush()
        sys.stderr.flush()
        os.execvp(command(), [command(), "run", f"--simulate={device}", "--", sys.executable, *sys.orig_argv[1:]])
    return (yield)


def simulated_device(config: pytest.Config) -> str | None:
    """The value for `--simulate`, if the option or an outer `faultsweep run` asks for the stand-in device."""
    inherited = os.environ.get(SIMULATED_BYTES, "").partition(":")[0]
    return config.getoption("faultsweep_simulate") or (f"cuda:{inherited}" if inherited else None)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if simulated_device(config) and not config.pluginmanager.has_plugin(CHILD_PLUGIN):
        terminalreporter.write_line("faultsweep: the CUDA device was simulated, and its kernels compute nothing.")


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
            from ._parent import child_process_test_for

            items[index] = child_process_test_for(item)


def uses_our_fixture(test: pytest.Function) -> bool:
    """A project may have a fixture or a parameter of its own that is called `faults`."""
    if "faults" not in test.fixturenames:
        return False
    for definition in reversed(test._fixtureinfo.name2fixturedefs.get("faults", [])):
        if "faults" not in definition.argnames:
            return bool(definition.func.__module__ == __name__)
    return False
