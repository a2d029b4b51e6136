//! Programs behave as before under the shim: those with no GPU code, and those that unload or fork.

use std::process::Command;

use crate::common::fixtures::{cached, compile, source};
use crate::common::{FAULTSWEEP, Ran, Workdir};
use crate::rig::Simulated::Cuda;
use crate::rig::{SHIM, python};

/// Runs `command` alone, in a run, and with only the shim. All must agree; gives the first.
#[track_caller]
fn unchanged(preload: &str, command: &[&str]) -> Ran {
    let workdir = Workdir::new().env("LD_PRELOAD", preload);
    let alone = Ran::of(workdir.command(command[0]).args(&command[1..]));
    let in_run = Ran::of(
        workdir
            .command(FAULTSWEEP)
            .args(["run", "--"])
            .args(command),
    );
    let mut shimmed = workdir.command(command[0]);
    shimmed
        .args(&command[1..])
        .env("LD_PRELOAD", format!("{preload}:{SHIM}"));
    for other in [in_run, Ran::of(&mut shimmed)] {
        assert_eq!(
            (other.code, &other.stdout, &other.stderr),
            (alone.code, &alone.stdout, &alone.stderr)
        );
    }
    alone
}

fn interposer(added: u32) -> String {
    let define = format!("-DLIBRARY={added}");
    compile(
        "preload/look_ups.c",
        &format!("libadds{added}.so"),
        &["-shared", "-fPIC", &define],
    )
}

#[test]
fn the_shim_is_loaded_in_a_run() {
    Workdir::new()
        .sh("faultsweep run -- cat /proc/self/maps")
        .exits(0)
        .says("libfaultsweep_shim.so");
}

#[test]
fn a_shell() {
    let script = "echo b a | tr ' ' '\\n' | sort; (exit 4) & wait $!; echo $?; ls /proc/self/fd; echo $(echo e) >&2; exit 3";
    for shell in ["sh", "bash"] {
        unchanged("", &[shell, "-c", script])
            .exits(3)
            .says("a\nb\n4\n");
    }
}

#[test]
fn python_with_its_extension_modules() {
    let script = "
import ctypes, hashlib, os, subprocess, threading
program = ctypes.CDLL(None)
print([hasattr(program, name) for name in ('strlen', 'cuInit', 'hipMalloc', 'ggml_graph_compute')])
thread = threading.Thread(target=lambda: print(hashlib.sha256(b'').hexdigest()))
thread.start(); thread.join()
print(subprocess.run(['sh', '-c', 'kill -TERM $$']).returncode, os.system('exit 2'), len(os.listdir('/proc/self/task')) < 3)";
    unchanged("", &[python(), "-c", script])
        .exits(0)
        .says("[True, False, False, False]")
        .says("-15 512");
}

#[test]
fn waits_for_groups_stops_and_signals() {
    let script = "
import ctypes, os, signal
libc = ctypes.CDLL(None, use_errno=True)
def child():
    pid = os.fork()
    while pid == 0: signal.pause()
    return pid
pid = child()
signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
print(libc.waitpid(pid, None, 0), ctypes.get_errno()); signal.setitimer(signal.ITIMER_REAL, 0)
os.kill(pid, signal.SIGSTOP); print(os.waitpid(0, os.WUNTRACED)[1])
os.kill(pid, signal.SIGCONT); print(os.waitid(os.P_PID, pid, os.WCONTINUED).si_code)
os.setpgid(pid, pid); os.kill(pid, signal.SIGTERM); print(os.waitpid(-pid, 0)[1])
print(libc.wait(None), ctypes.get_errno(), libc.kill(pid, signal.SIGTERM), ctypes.get_errno())";
    let ran = unchanged("", &[python(), "-c", script]).exits(0);
    assert_eq!(ran.stdout, "-1 4\n4991\n6\n15\n-1 10 -1 3\n");
}

#[test]
fn go_with_cgo() {
    let file = source("preload/threads.go");
    let name = format!(
        "go-{}",
        std::fs::read(&file)
            .unwrap()
            .iter()
            .map(|&byte| u64::from(byte))
            .sum::<u64>()
    );
    let folder = cached(&name, |folder| {
        let mut go = Command::new("go");
        go.env("CGO_ENABLED", "1")
            .env("GOCACHE", folder.join("cache"));
        Ran::of(
            go.args(["build", "-o"])
                .arg(folder.join("threads"))
                .arg(&file),
        )
        .exits(0);
    });
    let ran = unchanged("", &[folder.join("threads").to_str().unwrap()]);
    ran.exits(3).says("found 32, \"child\\n\", exit status 4");
}

/// `RTLD_NEXT` and `RTLD_DEFAULT` depend on who asks, and our exports are hidden without a driver.
#[test]
fn dlsym_and_dlerror_answer_as_before() {
    let program = compile("preload/look_ups.c", "look_ups", &[]);
    unchanged("", &[&program, &interposer(10)])
        .exits(0)
        .says("library, next: atoi in /libc.so.6")
        .says("library, default: only_in_this_library in /libadds10.so")
        .says("default: cuInit in nothing, undefined symbol: cuInit")
        .says("atoi gives 1\n");
}

#[test]
fn other_preloads_keep_their_chain() {
    let program = compile("preload/look_ups.c", "look_ups", &[]);
    let preloads = format!("{}:{}", interposer(100), interposer(1000));
    unchanged(&preloads, &[&program, &interposer(10)])
        .exits(0)
        .says("atoi gives 1101\n");
}

#[test]
fn a_weak_reference_finds_no_device() {
    unchanged("", &[&compile("preload/weak.c", "weak", &[])])
        .exits(0)
        .says("on the CPU");
}

#[test]
fn address_sanitizer_runs_and_still_finds_errors() {
    let program = compile("preload/overflow.c", "overflow", &["-fsanitize=address"]);
    let workdir = Workdir::new().env("ASAN_OPTIONS", "exitcode=9");
    let clean = workdir
        .sh(&format!("faultsweep run -- '{program}' 3"))
        .exits(0);
    assert_eq!((&*clean.stdout, &*clean.stderr), ("byte 0\n", ""));
    workdir
        .sh(&format!("faultsweep run -- '{program}' 4"))
        .exits(9)
        .says("heap-buffer-overflow");
}

fn library(file: &str, name: &str, flags: &[&str]) -> String {
    compile(file, name, &[&["-shared", "-fPIC"], flags].concat())
}

fn ggml_base(mark: &str) -> String {
    let (name, define) = (format!("libbase-{mark}.so"), format!("-DMARK=\"{mark}\""));
    library("ggml/base.c", &name, &[&define])
}

/// Says what the plug-in of `unloading.c` prints, for one that calls `function` of `dependency`.
fn unload_twice(function: &str, dependency: &str, scope: &str) -> String {
    let call = format!("-DCALL={function}");
    let plug_in = library("preload/unloading.c", "libcalls.so", &[&call, dependency]);
    let host = compile("preload/unloading.c", "unloading", &[]);
    let line = format!("faultsweep run -- {host} {scope} {plug_in} {dependency}");
    Cuda.workdir().sh(&line).exits(0).stdout
}

#[test]
fn a_driver_function_that_is_first_called_while_it_is_unloaded_is_found_again() {
    let driver = library("preload/small_driver.c", "libcuda.so.1", &[]);
    for scope in ["local", "global"] {
        let printed = unload_twice("cuInit", &driver, scope);
        assert_eq!(printed, "shut down\nshut down\n", "{scope}");
    }
}

#[test]
fn a_ggml_function_that_is_first_called_while_it_is_unloaded_is_found_again() {
    for scope in ["local", "global"] {
        let printed = unload_twice("ggml_backend_buffer_free", &ggml_base("one"), scope);
        assert_eq!(printed, "shut down\nshut down\n", "{scope}");
    }
}

/// The plug-ins have one size, so the loader puts each where the one before it was.
#[test]
fn a_plug_in_does_not_get_the_library_of_one_that_was_unloaded() {
    let plug_ins = ["one", "two", "six"].map(|mark| {
        let name = format!("libplugin-{mark}.so");
        library("ggml/plugin.c", &name, &[&ggml_base(mark)])
    });
    let script = "
import _ctypes, ctypes, sys
for path in sys.argv[1:]:
    plug_in = ctypes.CDLL(path)
    plug_in.work()
    _ctypes.dlclose(plug_in._handle)";
    let [one, two, six] = &plug_ins;
    let ran = unchanged("", &[python(), "-c", script, one, two, six]).exits(0);
    assert_eq!(ran.stdout, "one\ntwo\nsix\n");
}

#[test]
fn a_first_call_does_not_deadlock_with_one_from_a_constructor() {
    let plug_in = library("preload/constructor.c", "libconstructor.so", &["-DLIBRARY"]);
    let program = compile("preload/constructor.c", "constructor", &["-rdynamic"]);
    let line = format!("faultsweep run --fault cuInit=delay:0 -- {program} {plug_in}");
    let ran = Cuda.workdir().sh(&line).exits(0);
    assert_eq!(ran.stdout, "constructor: 0\nmain: 0\n");
}

fn fork_among_threads(options: &str, kind: &str) -> String {
    let both = library("preload/forks.cpp", "libboth.so", &["-DLIBRARY"]);
    let program = compile("preload/forks.cpp", "forks", &[&both, "-lstdc++"]);
    let line = format!("faultsweep run {options} -- {program} {kind}");
    Workdir::new().sh(&line).exits(0).stdout
}

#[test]
fn a_forked_child_can_allocate_with_cuda() {
    assert_eq!(
        fork_among_threads("--limit 1GiB", "cuda"),
        "every child ended\n"
    );
}

#[test]
fn a_forked_child_can_allocate_with_ggml() {
    assert_eq!(
        fork_among_threads("--limit 1GiB", "ggml"),
        "every child ended\n"
    );
}

/// With `site=`, each call has its stack walked, as in a baseline.
#[test]
fn a_forked_child_can_have_its_site_found() {
    let rule = "--fault cuMemAlloc=out_of_memory,site=0123456789ab";
    assert_eq!(fork_among_threads(rule, "cuda"), "every child ended\n");
}

#[test]
fn a_forked_child_can_throw() {
    assert_eq!(
        fork_among_threads("--limit 1GiB", "throw"),
        "every child ended\n"
    );
}
