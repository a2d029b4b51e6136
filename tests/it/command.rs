//! Nothing passes falsely, and no program or signal leaves the command in a bad state.

use std::path::Path;
use std::process::{Child, Stdio};

use crate::common::fixtures::BACKEND;
use crate::common::{Ran, Workdir, eventually, set, tally};

/// The site of `BACKEND` at which it goes on to print zeros.
const SWALLOWS: &str = "--only graph_compute --faults failed";
/// The site of `BACKEND` at which it tries again and gets the right result.
const RECOVERS: &str = "--only 'staging*' --modes once";
/// Prints more than is kept of either end of a stream.
const ZEROS: &str = "head -c 9M /dev/zero";

#[test]
fn a_baseline_that_shows_nothing_is_refused_with_what_to_do() {
    for (options, script, expected) in [
        ("", "echo hello", "no call seen"),
        ("--api vulkan", BACKEND, "try --api linked"),
        ("--api vulkan", "echo hello", "VK_DRIVER_FILES"),
        (
            "",
            &format!("{BACKEND}; echo no model >&2; exit 4"),
            "fails with no fault (exit 4)",
        ),
        ("", &format!("{BACKEND}; kill -SEGV $$"), "SIGSEGV"),
        ("", &format!("{BACKEND}; echo $$"), "--ignore REGEX"),
        ("", &format!("{BACKEND} >/dev/null; echo"), "--exit-only"),
        ("--ignore '.*'", BACKEND, "empty once ignored"),
        ("--output result", BACKEND, "did not write --output result"),
        ("--check false", BACKEND, "--check refuses"),
        ("--timeout 0.5", "sleep 100", "Raise --timeout"),
        ("--only vkCreateFence", BACKEND, "the plan is empty"),
        ("--faults drop", BACKEND, "the plan is empty"),
    ] {
        let workdir = Workdir::new();
        workdir
            .sh(&format!("faultsweep {options} -- sh -c '{script}'"))
            .exits(3)
            .says(expected);
        assert!(!workdir.path("faultsweep.out/report.json").exists());
    }
    Workdir::new()
        .sh("faultsweep -- ./no-such-program")
        .exits(3)
        .says("cannot start ./no-such-program");
}

#[test]
fn a_wrong_command_line_is_a_usage_error_that_lists_what_is_possible() {
    for (arguments, expected) in [
        (
            "--api vulkan --only vkAlocateMemory",
            "did you mean `vkAllocateMemory`?",
        ),
        ("--only vkAlocateMemory", "vkCreateBuffer"),
        ("--only uplaod", "labels are: graph_compute"),
        ("--api ggml --only vkQueueSubmit", "which --api leaves out"),
        ("--api metal", "the APIs are vulkan"),
        ("--faults out_of_memroy", "did you mean `out_of_memory`?"),
        (
            "--only vkAllocateMemory --faults device_lost",
            "Its faults are: out_of_memory",
        ),
        ("--ignore '('", "regular expression"),
        ("--timeout 0", "above 0"),
        ("--nmse nan", "a number that is 0 or more"),
        ("--shard 3/3", "K from 0"),
        ("--stdin missing", "cannot read --stdin missing"),
        ("--jobs 2 --output result", "{dir}"),
        ("--known missing.toml", "cannot read missing.toml"),
        (
            "run --fault vkAlocateMemory=out_of_memory",
            "did you mean `vkAllocateMemory`?",
        ),
        (
            "run --fault vkAllocateMemory=device_lost",
            "In vulkan, these can: vkCreateDevice",
        ),
        (
            "run --fault vkAllocateMemory=out_of_memory,after",
            "with the option `after`",
        ),
        ("run --limit lots", "lots"),
        ("./program", "put `--` before the program"),
        ("run ./program", "put `--` before the program"),
    ] {
        Workdir::new()
            .sh(&format!("faultsweep {arguments} -- {BACKEND}"))
            .exits(2)
            .says(expected);
    }
}

#[test]
fn list_prints_the_plan_and_writes_nothing() {
    let workdir = Workdir::new();
    let ran = workdir
        .sh(&format!(
            "faultsweep --list --only upload --faults device_lost -- {BACKEND}"
        ))
        .exits(0);
    ran.says("point:upload at src/reference.rs:")
        .says("device_lost at hit 1: once, repeat, persistent")
        .says("1 site, up to 3 trials");
    assert!(!workdir.path("faultsweep.out").exists());
}

#[test]
fn a_result_can_be_a_file_be_checked_or_have_parts_ignored() {
    for (options, script) in [
        ("--output result", format!("{BACKEND} >result; echo $$")),
        (
            "--jobs 2 --output {dir}/result",
            format!("{BACKEND} >$FAULTSWEEP_DIR/result"),
        ),
        (
            "--ignore 'pid \\d+'",
            format!("{BACKEND}; echo pid $$ in {{dir}}"),
        ),
        (
            "--ignore-key pid",
            format!("echo {{\\\"pid\\\":$$,\\\"tokens\\\":$({BACKEND})}}"),
        ),
        ("--check 'grep -q \"[1-9]\"'", BACKEND.to_owned()),
        (
            "--check 'cmp $FAULTSWEEP_RESULT $FAULTSWEEP_BASELINE'",
            BACKEND.to_owned(),
        ),
        (
            "--output {dir}/r --check 'cmp $FAULTSWEEP_RESULT $FAULTSWEEP_BASELINE'",
            format!("(echo {{dir}}; {BACKEND}) >{{dir}}/r"),
        ),
        (
            "--output r --check 'cmp $FAULTSWEEP_RESULT $FAULTSWEEP_BASELINE'",
            format!("({ZEROS} && {BACKEND} && {ZEROS}) >r"),
        ),
        ("--nmse 1e-6", BACKEND.to_owned()),
    ] {
        let workdir = Workdir::new();
        let line = format!(
            "faultsweep {options} --only 'graph*,staging*' --faults out_of_memory --modes once -- sh -c '{script}'"
        );
        workdir.sh(&line).exits(1);
        assert_eq!(
            tally(workdir.report().trials()),
            "1 recovered, 1 swallowed",
            "{options}"
        );
    }
}

#[test]
fn the_last_runs_file_is_no_result_and_a_file_that_is_only_read_is_kept() {
    let workdir = Workdir::new();
    let script = format!("{BACKEND} | grep [1-9] >new && mv new result; true");
    workdir
        .sh(&format!(
            "faultsweep {SWALLOWS} --output result -- sh -c '{script}'"
        ))
        .exits(1)
        .says("it gave no result");

    workdir.write("input", "precious");
    workdir
        .sh(&format!("faultsweep --output input -- {BACKEND}"))
        .exits(3);
    assert_eq!(workdir.read("input"), "precious");

    workdir.sh(&format!("ln -s real link; faultsweep {RECOVERS} --output link -- sh -c '{BACKEND} >real' && test -L link")).exits(0);
}

#[test]
fn a_check_is_never_given_a_result_with_its_middle_left_out() {
    let check = "--check 'cmp $FAULTSWEEP_RESULT $FAULTSWEEP_BASELINE'";
    Workdir::new()
        .sh(&format!(
            "faultsweep {SWALLOWS} {check} -- sh -c '{ZEROS}; {BACKEND}; {ZEROS}'"
        ))
        .exits(3)
        .says("at most 8 MiB of standard output");
}

#[test]
fn input_comes_from_a_file_or_is_empty() {
    let workdir = Workdir::new();
    workdir.write("input", "from the file\n");
    workdir
        .sh(&format!(
            "faultsweep {RECOVERS} --stdin input -- sh -c '{BACKEND}; grep file'"
        ))
        .exits(0);

    // Our own input stays open and silent, which would block a program that inherited it.
    let line = format!("exec faultsweep {RECOVERS} -- sh -c '{BACKEND}; cat; cat /dev/tty; true'");
    let mut sweep = workdir
        .command("sh")
        .args(["-c", &line])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _open = sweep.stdin.take();
    assert!(sweep.wait().unwrap().success());
}

#[test]
fn output_without_end_takes_bounded_memory_and_disk() {
    let workdir = Workdir::new();
    let peak = "python3 -c 'import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); \
                print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10); exit(code)'";
    let ran = workdir.sh(&format!("{peak} faultsweep {SWALLOWS} --timeout 100 -- sh -c '{BACKEND} | grep [1-9] || yes $(seq 200)'")).exits(1);
    let mebibytes: u64 = ran.stdout.lines().last().unwrap().parse().unwrap();
    assert!(mebibytes < 200, "{mebibytes} MiB");
    ran.says("still printing after 1 GiB");
    let report = workdir.report();
    assert_eq!(report.findings(), set(["hung point failed"]));
    assert!(
        workdir
            .read(format!("faultsweep.out/{}", report.trials()[0].get("log")))
            .len()
            < 10 << 20
    );
}

/// Starts a sweep whose second trial hangs, having left processes that ignore SIGTERM in sessions of their own.
fn start_hanging_sweep(workdir: &Workdir) -> (Child, Vec<String>) {
    let hang = "trap '' TERM; setsid sleep 1000 & a=$!; (setsid sleep 1000 & echo $! $a $$ >draft; mv draft pids); sleep 1000";
    workdir.write("program.sh", format!("{BACKEND} >result || exit; cat result; grep -q '[1-9]' result || [ -e calm ] || {{ {hang}; }}"));
    let line = "exec faultsweep --only 'staging*,graph*' --faults out_of_memory --modes once --timeout 500 -- sh program.sh";
    let sweep = workdir
        .command("sh")
        .args(["-c", line])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the trial hangs", || workdir.path("pids").exists());
    (
        sweep,
        workdir
            .read("pids")
            .split_whitespace()
            .map(|pid| format!("/proc/{pid}"))
            .collect(),
    )
}

#[test]
fn a_signal_leaves_a_partial_report_and_no_process_and_the_sweep_can_be_resumed() {
    for signal in ["INT", "TERM", "KILL"] {
        let workdir = Workdir::new();
        let (sweep, processes) = start_hanging_sweep(&workdir);
        workdir
            .sh(&format!("faultsweep -- {BACKEND}"))
            .exits(2)
            .says("another sweep is writing to it");
        assert!(
            processes.len() == 3 && processes.iter().all(|process| Path::new(process).exists())
        );

        workdir
            .sh(&format!("kill -{signal} {}", sweep.id()))
            .exits(0);
        let ran = Ran::from(sweep.wait_with_output().unwrap());
        let all_gone = || !processes.iter().any(|process| Path::new(process).exists());
        if signal == "KILL" {
            eventually("the reaper has ended the run", all_gone);
            workdir
                .sh("faultsweep report")
                .exits(1)
                .says("did not run to its end");
        } else {
            ran.exits(130).says("did not run to its end");
            assert!(all_gone());
        }
        assert_eq!(workdir.report().0["complete"], false);
        assert_eq!(tally(workdir.report().trials()), "1 recovered");

        workdir.write("calm", "");
        let resume = "faultsweep --only 'staging*,graph*' --faults out_of_memory --modes once --resume -- sh program.sh";
        let resumed = workdir.sh(resume).exits(1).says("resuming after 1 trial");
        assert!(!resumed.stderr.contains("recovered"), "{resumed}");
        assert_eq!(tally(workdir.report().trials()), "1 recovered, 1 swallowed");
    }
}

#[test]
fn a_signal_during_a_baseline_leaves_an_empty_report() {
    let workdir = Workdir::new();
    workdir.sh("faultsweep -- sh -c 'echo $$ >pid; exec sleep 1000' & until [ -s pid ]; do sleep 0.05; done; kill $!; wait $!").exits(130);
    assert!(workdir.report().0["complete"] == false && workdir.report().trials().is_empty());
    assert!(!Path::new(&format!("/proc/{}", workdir.read("pid").trim())).exists());
}

#[test]
fn a_daemon_that_keeps_the_output_open_neither_blocks_nor_survives() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep {RECOVERS} -- sh -c 'setsid sleep 1000 & echo $! >>pids; {BACKEND}'"
        ))
        .exits(0);
    assert!(
        workdir
            .read("pids")
            .lines()
            .all(|pid| !Path::new(&format!("/proc/{pid}")).exists())
    );
}

#[test]
fn a_lost_last_line_gets_another_attempt_and_marks_the_trial_flaky() {
    let workdir = Workdir::new();
    let script = format!("{BACKEND} 2>said || {{ [ -e lost ] && cat said; touch lost; exit 1; }}");
    workdir
        .sh(&format!(
            "faultsweep --only 'staging*' --modes persistent -- sh -c '{script}'"
        ))
        .exits(0)
        .says("1 trial flaky");
    let report = workdir.report();
    let trial = report.trials()[0];
    assert_eq!(
        (
            trial.verdict(),
            &trial.json["flaky"],
            &trial.json["attempts"]
        ),
        ("reported", &true.into(), &2.into())
    );
}

#[test]
fn an_uncaught_panic_is_a_crash_behind_a_wrapper_and_under_exit_only() {
    for options in ["", "--exit-only"] {
        let workdir = Workdir::new();
        workdir
            .sh(&format!(
                "faultsweep {options} --only 'host weight' -- sh -c '{BACKEND}; echo done'"
            ))
            .exits(1);
        assert_eq!(
            workdir.report().findings(),
            set(["crashed charge out_of_memory"])
        );
    }
}

#[test]
fn run_gives_the_programs_own_streams_and_status() {
    let workdir = Workdir::new();
    assert_eq!(
        workdir
            .sh("echo in | faultsweep run -- cat")
            .exits(0)
            .stdout,
        "in\n"
    );
    workdir
        .sh("faultsweep run -- sh -c 'kill -ABRT $$'")
        .exits(128 + 6);
    workdir
        .sh("faultsweep run --limit 1 -- true")
        .exits(0)
        .says("no call seen");
    let script = "trap \"exit 9\" TERM; touch up; while :; do sleep 0.05; done";
    workdir.sh(&format!("faultsweep run -- sh -c '{script}' & until [ -e up ]; do sleep 0.05; done; sleep 0.2; kill $!; wait $!")).exits(9);
}

#[test]
fn run_logs_events_and_limits_linked_pools() {
    let workdir = Workdir::new();
    workdir.sh(&format!(
        "faultsweep run --events log --limit 300KiB --fault point:upload=failed,nth=1 -- {BACKEND}"
    ))
    .exits(1);
    let events: Vec<serde_json::Value> = workdir
        .read("log")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let of_kind = |kind| {
        events
            .iter()
            .filter(move |event| event["event"] == kind)
            .map(|event| &event["label"])
            .collect::<Vec<_>>()
    };
    assert_eq!(of_kind("fault"), ["upload"]);
    assert_eq!(of_kind("refusal"), ["transient arena"]);
}

#[test]
fn replay_refuses_a_changed_program_and_can_use_a_debugger() {
    let workdir = Workdir::new();
    workdir.write("program.sh", BACKEND);
    workdir
        .sh(&format!("faultsweep {SWALLOWS} -- sh program.sh"))
        .exits(1);
    let replay = workdir.report().trials()[0].get("replay").to_owned();
    workdir
        .sh(&replay[..replay.len() - 6])
        .exits(1)
        .says("swallowed  point:graph_compute");
    workdir
        .sh(&format!("{replay} --debugger='env A=1'"))
        .exits(0)
        .says("[0, 0, 0, 0, 0]")
        .says("the fault fired 1 time");
    workdir
        .sh("faultsweep replay 0x")
        .exits(2)
        .says("no trial 0x");
    workdir.write("program.sh", format!("{BACKEND} # edited"));
    workdir.sh(&replay).exits(2).says("the program has changed");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_anything_else_plain_lines() {
    let workdir = Workdir::new().env("TERM", "xterm");
    let on_a_terminal = workdir
        .sh("python3 -c 'import pty; pty.spawn([\"faultsweep\", \"demo\"])'")
        .exits(0)
        .stdout;
    assert!(
        on_a_terminal.contains('░') && !on_a_terminal.contains("[1/"),
        "{on_a_terminal}"
    );
    let elsewhere = workdir
        .sh("faultsweep demo")
        .exits(0)
        .says("[1/31] crashed  charge:host weight");
    assert!(!elsewhere.to_string().contains('\x1b'));
}

#[test]
fn the_shim_is_never_unpacked_where_another_user_can_write() {
    let workdir = Workdir::new();
    workdir.sh("mkdir -m 777 open; mkdir -m 755 own").exits(0);
    let preload = |cache| {
        workdir
            .sh(&format!(
                "XDG_CACHE_HOME=$PWD/{cache} faultsweep run -- printenv LD_PRELOAD"
            ))
            .exits(0)
            .stdout
    };
    assert!(preload("own").contains("/own/faultsweep/"));
    assert!(!preload("open").contains("/open/"));
}

#[test]
fn the_shim_brings_no_library_that_could_displace_a_programs_own() {
    let maps = Workdir::new()
        .sh("faultsweep run -- cat /proc/self/maps")
        .exits(0)
        .says("libfaultsweep_shim.so")
        .stdout;
    assert!(
        !maps.contains("libgcc_s") && !maps.contains("libstdc++"),
        "{maps}"
    );
}

#[test]
fn a_program_linked_with_another_state_version_is_refused() {
    // It does what such a program's injector does: it writes its own version into the third word.
    let foreign = "f = open(__import__(\"os\").environ[\"FAULTSWEEP_STATE\"], \"r+b\"); f.seek(16); f.write(bytes([99])); print(1)";
    Workdir::new()
        .sh(&format!("faultsweep -- python3 -c '{foreign}'"))
        .exits(3)
        .says("trial state version 99");
}
