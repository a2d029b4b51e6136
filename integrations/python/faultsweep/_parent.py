"""The items that stand for tests which run in child processes."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import pytest

from ._child import RAISED_AS_DECLARED, SKIPPED
from ._native import command
from .pytest_plugin import DEFAULT_TIMEOUT_S, simulated_device, uses_our_fixture

ALL_APIS = "vulkan,ggml,cuda,hip,linked,host"
RUNNER_FRAME = re.compile(r"/(_pytest|pluggy|faultsweep)/|<frozen runpy>")
CLASSES = ["out_of_memory", "device_lost", "unavailable", "unsupported", "invalid_argument", "failed"]
# The marker's keywords that are the command's options of the same name.
OPTIONS = [
    "api",
    "faults",
    "modes",
    "only",
    "hits",
    "depth",
    "limit",
    "min_size",
    "include_imports",
    "timeout",
    "jobs",
    "known",
]


class ChildProcessTest(pytest.Item):
    """It has the test's name and markers, but none of its fixtures: only the child sets those up."""

    def __init__(self, *, test: pytest.Function, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.test = test
        # pytest evaluates a marker's condition, if that is a string, among the globals of `obj`.
        self.obj = test.obj
        self.own_markers = [marker for marker in test.own_markers if marker.name != "usefixtures"]
        self.keywords.update(test.keywords)

    def reportinfo(self) -> tuple[os.PathLike[str] | str, int | None, str]:
        return self.test.reportinfo()

    def run_child(self, options: list[str], **job: object) -> subprocess.CompletedProcess[str]:
        """Runs the command with `options` on a pytest that has our own arguments, but runs only this test."""
        invocation = self.config.invocation_params
        job |= {"arguments": invocation.args, "path": sys.path, "file": str(self.path), "test": self.test.name}
        job["parents"] = [node.name for node in self.test.listchain() if isinstance(node, pytest.Class)]
        child = [sys.executable, "-m", "faultsweep._child", json.dumps(job, default=os.fspath)]
        device = simulated_device(self.config)
        ran = subprocess.run(
            [command(), *options, *([f"--simulate={device}"] if device else []), "--", *child],
            cwd=invocation.dir,
            # The test's own failure is the annotation that GitHub should show.
            env={
                name: value
                for name, value in os.environ.items()
                if name not in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY")
            },
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        # A test that passes shows no output, but must still name what the stand-in device could not do.
        for line in (ran.stdout + ran.stderr).splitlines():
            if "the simulated CUDA device" in line:
                self.warn(pytest.PytestWarning(line))
        return ran


class FaultedTest(ChildProcessTest):
    """A test that uses the `faults` fixture. It runs once."""

    def runtest(self) -> None:
        timeout = self.config.getoption("faultsweep_timeout") or DEFAULT_TIMEOUT_S
        with tempfile.TemporaryDirectory(prefix="pytest-faultsweep-") as folder:
            reports, stacks = Path(folder, "reports.jsonl"), Path(folder, "hang.txt")
            ran = self.run_child(
                ["run", "--api", ALL_APIS, "--crash-stack"], reports=reports, stacks=stacks, timeout=timeout
            )
            lines = reports.read_text().splitlines() if reports.exists() else []
            threads = stacks.read_text(errors="replace").splitlines() if stacks.exists() else []
        hang = "\n".join(line for line in threads if not RUNNER_FRAME.search(line))
        results = [
            self.config.hook.pytest_report_from_serializable(config=self.config, data=json.loads(line))
            for line in lines
        ]
        for title, text in results[-1].sections if results else []:
            self.add_report_section("call", title.removeprefix("Captured ").rsplit(" ", 1)[0], text)
        for result in results:
            self.user_properties = [(name, value) for name, value in result.user_properties]

        failure = "\n\n".join(_describe(result) for result in results if result.failed)
        if hang:
            pytest.fail(
                f"hung: the test was still running {timeout:g} s after its last `faults` block began (--faultsweep-timeout)\n{hang}",
                pytrace=False,
            )
        if ran.returncode - 128 in signal.valid_signals():
            pytest.fail(f"crashed: {signal.Signals(ran.returncode - 128).name}\n{ran.stderr}\n{failure}", pytrace=False)
        if failure:
            pytest.fail(failure, pytrace=False)
        if ran.returncode != 0 or not any(result.when == "teardown" for result in results):
            pytest.fail(
                f"the test's process ended early, with exit code {ran.returncode}\n{ran.stdout}{ran.stderr}",
                pytrace=False,
            )
        _skip_like(results)


class SweptTest(ChildProcessTest):
    """A test with the `faultsweep` marker. It runs once for each trial of a sweep."""

    def options(self) -> list[str]:
        marker = self.test.get_closest_marker("faultsweep")
        assert marker is not None
        given: dict[str, Any] = {"timeout": self.config.getoption("faultsweep_timeout"), **marker.kwargs}
        raises, imports = given.pop("raises", None), given.pop("imports", _libraries_of(self.test.module))
        if marker.args or not set(given) <= set(OPTIONS):
            keywords = ", ".join(["raises", "imports", *OPTIONS])
            pytest.fail(f"the faultsweep marker takes only these keywords: {keywords}", pytrace=False)
        kinds = raises if isinstance(raises, tuple) else [] if raises is None else [raises]
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
            pytest.fail(f"`raises` takes an exception type or a tuple of them, not {raises!r}", pytrace=False)
        if uses_our_fixture(self.test):
            pytest.fail("a test takes either the `faults` fixture or the faultsweep marker, not both", pytrace=False)

        options = ["--exit-only", *(f"--expect={name}=exit:{RAISED_AS_DECLARED}" for name in CLASSES if kinds)]
        for name, value in {**given, "import": imports or None}.items():
            flag = "--" + name.replace("_", "-")
            if value is True:
                options.append(flag)
            elif value is not None and value is not False:
                options.append(f"{flag}={','.join(value) if isinstance(value, list | tuple) else value}")
        return options

    def output_folder(self) -> Path:
        """It is in pytest's cache, so that a finding's `replay` line works after the run."""
        name = "faultsweep-" + hashlib.sha256(self.nodeid.encode(errors="replace")).hexdigest()[:12]
        cache = getattr(self.config, "cache", None)
        return cache.mkdir(name) if cache else Path(tempfile.mkdtemp(prefix=f"pytest-{name}"))

    def runtest(self) -> None:
        folder = self.output_folder()
        ran = self.run_child([*self.options(), "--out", str(folder)])
        if ran.returncode == 0:
            self.add_report_section("call", "faultsweep", ran.stdout + ran.stderr)
        elif ran.returncode == 1:
            contract = f"exit:{RAISED_AS_DECLARED}"
            note = f"(`--expect … {contract}` stands for the marker's `raises`.)" if contract in ran.stdout else ""
            pytest.fail(ran.stdout + note, pytrace=False)
        elif reason := _skip_reason(folder):
            pytest.skip(reason)
        else:
            pytest.fail(ran.stderr, pytrace=False)


def _describe(result: pytest.TestReport) -> str:
    """It begins with the exception, since the first line is what pytest's summary shows."""
    crash = getattr(result.longrepr, "reprcrash", None)
    headline = crash.message.partition("\n")[0] + "\n\n" if crash else ""
    return headline + result.longreprtext


def _skip_like(results: Iterable[pytest.TestReport]) -> None:
    for result in results:
        if result.skipped and hasattr(result, "wasxfail"):
            pytest.xfail(result.wasxfail)
        if result.skipped:
            reason = result.longrepr[2] if isinstance(result.longrepr, tuple | list) else ""
            pytest.skip(reason.removeprefix("Skipped: "))


def _skip_reason(folder: Path) -> str | None:
    """Why the test skipped itself in the sweep's first run, if it did."""
    log = folder / "trials" / "baseline-1.log"
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    return next((line.removeprefix(SKIPPED) for line in lines if line.startswith(SKIPPED)), None)


def _libraries_of(module: ModuleType) -> list[str]:
    """The installed packages that a test's module uses by name. Each run is forked after their import."""
    folders = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    owners = [
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        for value in vars(module).values()
        if isinstance(value, ModuleType | type | FunctionType)
    ]
    loaded = {name: getattr(sys.modules.get(name), "__file__", None) for name in owners if isinstance(name, str)}
    return sorted({"pytest", *(name for name, file in loaded.items() if file and file.startswith(folders))})


def child_process_test_for(test: pytest.Function) -> ChildProcessTest:
    assert test.parent is not None
    kind = SweptTest if test.get_closest_marker("faultsweep") else FaultedTest
    return kind.from_parent(test.parent, name=test.name, nodeid=test.nodeid, test=test)
