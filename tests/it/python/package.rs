//! The Python package, as pip installs it: the command, the module and the pytest plug-in.

use std::collections::BTreeMap;
use std::path::Path;

use crate::common::fixtures::source;
use crate::common::{Ran, Workdir};

/// Runs a shell line with the environment `venv`, and with no Rust and no other `faultsweep` on PATH.
fn in_venv(workdir: &Workdir, line: &str) -> Ran {
    let path = format!("{}:/usr/bin:/bin", workdir.path("venv/bin").display());
    Ran::of(workdir.command("sh").env("PATH", path).args(["-c", line]))
}

/// Checks that the environment `venv` has the command and the module.
pub fn check_installed(workdir: &Workdir) {
    in_venv(
        workdir,
        "faultsweep --api host -- python -c 'print(len(bytearray(1 << 20)))'",
    )
    .exits(0)
    .says("1 reported");
    let script = "\
import faultsweep
try:
    raise RuntimeError('embedding failed') from MemoryError()
except RuntimeError as error:
    failures = [error, 'CUDA error: an illegal memory access was encountered', b'POOL_EXHAUSTED', 'it broke \\0 \\udcff']
for found in map(faultsweep.classify, failures):
    print(found.cause, found.status)
";
    workdir.write("classify.py", script);
    let expected = "out_of_memory alloc_failed\ndevice_lost failed\nout_of_memory alloc_failed\nfailed failed\n";
    // With no PATH, the module still finds its own command.
    assert_eq!(
        in_venv(workdir, "PATH= venv/bin/python classify.py")
            .exits(0)
            .stdout,
        expected
    );
    in_venv(workdir, "python -m faultsweep --version")
        .exits(0)
        .says(env!("CARGO_PKG_VERSION"));
}

/// Installs `wheel` where there is no Rust, and checks all that it holds.
pub fn check_wheel(workdir: &Workdir, wheel: &Path) {
    workdir.sh("python3 -m venv venv").exits(0);
    in_venv(
        workdir,
        &format!(
            "pip install --quiet '{}' pytest pytest-xdist mypy",
            wheel.display()
        ),
    )
    .exits(0);
    check_installed(workdir);
    workdir.write(
        "typed.py",
        "import faultsweep\nif faultsweep.classify('x').cause == 'oom':\n    pass\n",
    );
    in_venv(workdir, "mypy --strict typed.py")
        .exits(1)
        .says("Non-overlapping equality check");
    the_plug_in_ends_each_test_as_its_name_says(workdir);
    the_plug_in_changes_nothing_when_it_is_not_used(workdir);
}

fn the_plug_in_ends_each_test_as_its_name_says(workdir: &Workdir) {
    workdir.write(
        "test_cases.py",
        std::fs::read(source("python/plugin_cases.py")).unwrap(),
    );
    for options in ["", "-n 2"] {
        let ran = in_venv(
            workdir,
            &format!(
                "pytest test_cases.py -rA --junitxml junit.xml --faultsweep-timeout 10 {options}"
            ),
        )
        .exits(1);
        let endings = [
            ("PASSED", "passes"),
            ("FAILED", "fails"),
            ("XFAIL", "xfails"),
        ];
        let mut counts = BTreeMap::<_, usize>::new();
        for line in ran.stdout.lines() {
            if let Some((word, name)) = endings
                .iter()
                .find(|(word, _)| line.starts_with(&format!("{word} test_cases.py::")))
            {
                assert!(line.contains(&format!("::test_{name}")), "{line}{ran}");
                *counts.entry(*word).or_default() += 1;
            }
        }
        assert_eq!(
            Vec::from_iter(counts),
            [("FAILED", 13), ("PASSED", 10), ("XFAIL", 1)],
            "{ran}"
        );
        assert_eq!(workdir.read("junit.xml").matches("<testcase ").count(), 26);
        let causes = [
            "2 skipped",
            "the rule `memory:host=out_of_memory,min=1GiB` never fired",
            "the limit of 1GiB on host memory refused nothing",
            "words of the test",
            "did you mean `malloc`?",
            "crashed with SIGSEGV\n    unchecked_write at test_cases.py:",
            "hung: the test was still running",
            "the test's process ended early",
            "1. crashed: SIGSEGV in unchecked_write after malloc fails",
            "1. hung: the program deadlocks after malloc fails in wait_if_refused",
            "1. swallowed: the result is wrong, with no error, after malloc fails in total_or_zero",
            "stands for the marker's `raises`",
            "no call seen",
            "takes only these keywords",
        ];
        let ran = causes.into_iter().fold(ran, Ran::says);
        let replay = ran
            .stdout
            .lines()
            .find_map(|line| line.trim().strip_prefix("replay: "))
            .unwrap();
        in_venv(workdir, replay).exits(1);
    }
}

fn the_plug_in_changes_nothing_when_it_is_not_used(workdir: &Workdir) {
    let tests = "\
import sys, pytest
@pytest.fixture
def faults():
    return 'my own'
def test_own_fixture(faults):
    assert faults == 'my own' and 'faultsweep._parent' not in sys.modules
    assert 'libfaultsweep' not in open('/proc/self/maps').read()
def test_fails():
    assert 1 == 2
";
    workdir.write("test_plain.py", tests);
    let output = |options| {
        let printed = in_venv(workdir, &format!("pytest -q test_plain.py {options}"))
            .exits(1)
            .says("1 failed, 1 passed")
            .stdout;
        printed.rsplit_once(" in ").unwrap().0.to_owned()
    };
    assert_eq!(output(""), output("-p no:faultsweep"));
}
