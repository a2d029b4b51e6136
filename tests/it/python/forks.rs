//! `--import`: forked runs end as those from the start do, and an unsafe fork is not made.

use super::workdir_with;
use crate::common::{Report, Workdir, eventually};
use crate::kinds::{device, sweep};

/// It counts its imports in a file that is outside the working folder's watch.
const LIBRARY: &str =
    "import os\nwith open(os.environ['IMPORTS'], 'a') as file:\n    file.write('x')\n";

fn with_library(workdir: Workdir, more: &str) -> Workdir {
    std::fs::create_dir(workdir.path("site-packages")).unwrap();
    workdir.write("site-packages/slow.py", format!("{LIBRARY}{more}"));
    let imports = workdir.write("imports", "");
    workdir
        .env("PYTHONPATH", "site-packages")
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("IMPORTS", imports)
}

fn outcomes(report: &Report) -> Vec<String> {
    let outcome = |trial: crate::common::Trial| {
        format!(
            "{} {} {}",
            trial.get("id"),
            trial.verdict(),
            trial.json["crash_frames"]
        )
    };
    report.trials().into_iter().map(outcome).collect()
}

pub fn check_same_sweep(python: &str) {
    for start in ["app.py", "-m app"] {
        let workdir = with_library(workdir_with(&["lines.py"]), "");
        workdir.write("app.py", "import slow\nimport lines\n");
        let arguments = format!("--api host --modes once --hits first -- {python} {start}");
        let forked = sweep(
            &workdir,
            &format!("--import slow,json --jobs 2 {arguments}"),
            "crashed reported",
        );
        assert_eq!(workdir.read("imports"), "x", "{python} {start}");
        assert_eq!(
            outcomes(&forked),
            outcomes(&sweep(&workdir, &arguments, "crashed reported")),
            "{python} {start}"
        );
    }
}

#[test]
fn a_forked_sweep_has_the_same_trials_and_verdicts() {
    check_same_sweep("python3");
}

#[test]
fn each_fork_has_its_own_arguments_input_and_children() {
    let workdir = with_library(Workdir::new(), "");
    let script = "\
import atexit, os, subprocess, sys, slow
assert sys.argv[1:] == ['', os.environ['FAULTSWEEP_DIR'] + '/out'], sys.argv
result = open(sys.argv[2], 'w')
result.write(sys.stdin.read())
atexit.register(lambda: result.write(' at exit'))
sys.exit(subprocess.call([sys.executable, '-c', 'bytearray(1 << 20)']))
";
    workdir.write("app.py", script);
    workdir.write("input", "words");
    let report = sweep(
        &workdir,
        "--api host --import slow --stdin input --output {dir}/out -- python3 app.py '' {dir}/out",
        "reported",
    );
    assert_eq!(report.0["baseline"]["output"]["result"], "words at exit");
    assert_eq!(workdir.read("imports"), "x");
}

#[test]
fn a_hung_fork_is_ended_with_all_that_it_started() {
    let workdir = with_library(Workdir::new(), "");
    let script = "\
import subprocess, time, slow
try:
    print(len(bytearray(1 << 20)))
except MemoryError:
    open('/dev/stderr', 'w').write(f'child {subprocess.Popen([\"sleep\", \"600\"], start_new_session=True).pid}\\n')
    time.sleep(600)
";
    workdir.write("app.py", script);
    let report = sweep(
        &workdir,
        "--api host --modes once --import slow --timeout 3 -- python3 app.py",
        "hung",
    );
    let trial = report.trials()[0];
    assert_eq!(
        super::python_frames(&trial.json["crash_frames"]),
        ["<module> app.py:6"]
    );
    let child = trial.get("key_line").strip_prefix("child ").unwrap();
    eventually("the child ended", || {
        !std::path::Path::new("/proc").join(child).exists()
    });
}

#[test]
fn an_unsafe_fork_is_named_and_not_made() {
    let thread = "import threading\ndef start():\n    threading.Thread(target=threading.Event().wait, args=[99], daemon=True).start()\nstart()\n";
    let uses_device = format!(
        "import ctypes\nctypes.CDLL('{}', ctypes.RTLD_GLOBAL)\nctypes.CDLL(None).ggml_backend_buft_alloc_buffer(None, 8)\n",
        device()
    );
    for (library, arguments, why) in [
        (
            thread,
            "--import slow -- python3 app.py",
            "have started a thread",
        ),
        (
            "kept = open('app.py')\n",
            "--import slow -- python3 app.py",
            "app.py open",
        ),
        (
            "import subprocess\nsubprocess.Popen(['sleep', '60'], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)\n",
            "--import slow -- python3 app.py",
            "another process",
        ),
        (
            &uses_device,
            "--import slow -- python3 app.py",
            "already used ggml",
        ),
        (
            "",
            "--import slow,absent -- python3 app.py",
            "importing absent raised ModuleNotFoundError",
        ),
        (
            "",
            "--import slow -- env python3 app.py",
            "the command starts env",
        ),
        (
            "bytearray(4 << 20)\n",
            "--import slow --include-imports --min-size 4MiB -- python3 app.py",
            "a fork would skip those",
        ),
    ] {
        let workdir = with_library(Workdir::new(), library);
        workdir.write("app.py", "import slow\nprint(len(bytearray(4 << 20)))\n");
        workdir
            .sh(&format!("faultsweep --api host --modes once {arguments}"))
            .exits(0)
            .says("--import is not used")
            .says(why);
        assert!(workdir.read("imports").len() > 3, "{why}");
    }
    let workdir = with_library(
        Workdir::new(),
        &format!("{thread}os.register_at_fork(after_in_child=start)\n"),
    );
    workdir.write("app.py", "import slow, threading\nassert threading.active_count() == 2\nprint(len(bytearray(4 << 20)))\n");
    sweep(
        &workdir,
        "--api host --import slow -- python3 app.py",
        "reported",
    );
    assert_eq!(workdir.read("imports"), "x");
}
