"""Runs one test, in a process that the command has started. Its argument is the job, as JSON."""

import faulthandler
import json
import os
import shlex
import sys
from collections.abc import Generator
from typing import Any

import pytest

from ._faults import Faults
from ._native import request
from .pytest_plugin import CHILD_PLUGIN

# The exit code of a run in which the test raised what its marker declares.
RAISED_AS_DECLARED = 75
# The start of the line with which a swept test says that it skipped itself.
SKIPPED = "faultsweep: the test was skipped: "


class Child:
    """Makes a pytest that has the parent's arguments run one test, and write none of the parent's files."""

    def __init__(self, job: dict[str, Any]) -> None:
        # pytest registers a plug-in under this name.
        self.__name__ = CHILD_PLUGIN
        self.job = job
        self.exit_code: int | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        scratch = os.environ["FAULTSWEEP_DIR"]
        own = {"basetemp": f"{scratch}/tmp", "numprocesses": 0, "dist": "no", "tx": [], "verbose": -1}
        off = ["xmlpath", "htmlpath", "report_log", "log_file", "pastebin", "usepdb", "trace", "looponfail", "reruns"]
        off += ["lf", "failedfirst", "stepwise", "stepwise_skip", "cacheclear", "json_report", "cov_source"]
        for name, value in (own | dict.fromkeys(off) | {"no_cov": True, "no_cov_should_warn": False}).items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        config.option.keyword = config.option.markexpr = ""
        config.option.deselect = None
        config.option.pyargs = False
        config.args = [self.job["file"]]
        return (yield)

    def pytest_sessionstart(self) -> None:
        # The command gives a crash's stack, with its native frames too.
        faulthandler.disable()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        def is_wanted(item: pytest.Item) -> bool:
            parents = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
            return (parents, item.name) == (self.job["parents"], self.job["test"])

        items[:] = filter(is_wanted, items)
        if not items:
            raise pytest.UsageError(
                f"faultsweep runs {self.job['test']} in a child process, where pytest found no test of that name; "
                "the test's name and parameter ids must be the same in every run"
            )
        # The parent applies `xfail`, to the test as a whole.
        for node in items[0].listchain():
            node.own_markers[:] = [marker for marker in node.own_markers if marker.name != "xfail"]


class ChildWithFaults(Child):
    """Runs a test that uses the `faults` fixture, and writes its reports for the parent."""

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.faults = Faults(self.watch_for_hang)
        self.stacks = os.open(job["stacks"], os.O_WRONLY | os.O_CREAT)
        request("expect_rules")

    def watch_for_hang(self) -> None:
        """The time runs from the start of a block to the end of the process, since a fault can leave a lock held."""
        faulthandler.dump_traceback_later(self.job["timeout"], exit=True, file=self.stacks)

    # pytest stops the timer when a test fails.
    @pytest.hookimpl(trylast=True)
    def pytest_exception_interact(self) -> None:
        self.watch_for_hang()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield
        if self.faults.unfired:
            raise self.faults.unfired[0]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        data = item.config.hook.pytest_report_to_serializable(config=item.config, report=report)
        with open(self.job["reports"], "a") as reports:
            print(json.dumps(data, default=repr), file=reports)
        return report


class SweptChild(Child):
    """Runs one trial of a test with the `faultsweep` marker. Only the test's own body can meet the fault."""

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        request("pause")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        marker = item.get_closest_marker("faultsweep")
        declared = (marker.kwargs.get("raises") if marker else None) or ()
        request("resume")
        try:
            yield
        except declared:
            self.exit_code = RAISED_AS_DECLARED
        finally:
            request("pause")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", "")
            print(f"\n{SKIPPED}{reason.removeprefix('Skipped: ') or 'no reason given'}", file=sys.__stdout__)
            self.exit_code = pytest.ExitCode.TESTS_FAILED


def main() -> int:
    job = json.loads(sys.argv[1])
    child = ChildWithFaults(job) if "reports" in job else SweptChild(job)
    sys.path[:] = job["path"]
    # Modules that were imported before pytest started cannot have their assertions rewritten, which does no harm.
    own = ["-o", f"cache_dir={os.environ['FAULTSWEEP_DIR']}/cache", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
    os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} {shlex.join(own)}"
    return pytest.main(job["arguments"], plugins=[child]) or child.exit_code or 0


if __name__ == "__main__":
    sys.exit(main())
