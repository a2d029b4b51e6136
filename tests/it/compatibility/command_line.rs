//! 0.1.0's subcommands, flags, variables and exit codes. Each line is run with both commands.

use std::collections::BTreeSet;

use super::workdir;

/// Shell lines with their exit codes. `$F` is the command, and each table has a folder of its own.
type Lines = [(&'static str, i32)];

/// Keeps a sweep to three trials.
const FEW: &str = "--only cuMemAlloc* --modes once";

const SWEEPS: &Lines = &[
    ("$F $FEW --api cuda,hip --jobs 2 --timeout 60 -- ./sound", 0),
    ("$F $FEW -j 2 --hits all --resume --out a -- ./flawed", 1),
    ("$F known --out a --reason later known.toml", 0),
    ("$F report --out a", 1),
    ("$F report --out a --known known.toml", 0),
    (
        "$F $FEW --known known.toml --shard 0/1 --out b -- ./flawed",
        0,
    ),
    ("$F merge b --out c", 0),
    ("$F merge b --out c --known known.toml", 0),
    (
        "$F --list --modes once,repeat,persistent --hits last -- ./flawed",
        0,
    ),
    (
        "$F --list --hits first --faults out_of_memory,device_lost+after,device_lost+deferred,unavailable,failed,\
         CUDA_ERROR_OUT_OF_MEMORY,drop,hang,delay:5,corrupt:nan,corrupt:zero,corrupt:bitflip,corrupt:stale -- ./sound",
        0,
    ),
    ("$F demo --out demo && test -s demo/report.json", 0),
];

/// Without the option that is tried, each program's two baselines would fail or disagree.
const RESULTS: &Lines = &[
    ("$F --list -- sh -c './sound; echo pid $$'", 3),
    ("$F --list --exit-only -- sh -c './sound; echo pid $$'", 0),
    (
        "$F --list --ignore 'pid [0-9]+' -- sh -c './sound; echo pid $$'",
        0,
    ),
    (
        r#"$F --list --ignore-key pid,other -- sh -c './sound >&2; echo "{\"a\": 1, \"pid\": $$}"'"#,
        0,
    ),
    ("$F --list --nmse 0.01 -- sh -c './sound; echo 1.000$$'", 0),
    (
        r#"$F --list --output {dir}/r -- sh -c './sound >"$FAULTSWEEP_DIR/r"; echo $$'"#,
        0,
    ),
    (
        r#"$F --list --check 'grep "2 4" && grep "2 4" "$FAULTSWEEP_RESULT" && grep "2 4" "$FAULTSWEEP_BASELINE"' \
            -- sh -c './sound; echo $$'"#,
        0,
    ),
    ("$F --list --stdin sound -- sh -c 'read line && ./sound'", 0),
    (
        r#"$F --list --ready 'test -e {dir}/{port}' --probe 'cat {dir}/answer' \
            -- sh -c './sound >{dir}/answer; touch "{dir}/$FAULTSWEEP_PORT"; exec sleep 600'"#,
        0,
    ),
];

const SQUEEZES_AND_REPLAYS: &Lines = &[
    (
        "$F squeeze --api cuda --out s --jobs 2 --timeout 60 --stdin sound --exit-only -- ./sound",
        0,
    ),
    (
        "$F squeeze -j 2 --output {dir}/r --ignore x --ignore-key x --nmse 0.1 -- sh -c 'exec ./flawed >{dir}/r'",
        1,
    ),
    ("$F replay limit-0", 1),
    ("$F replay --out s limit-1MiB", 0),
    (
        "$F replay --out s --debugger='touch debugged' limit-1MiB; test -e debugged",
        0,
    ),
    (
        "$F squeeze --check true --ready false --probe true -- false",
        3,
    ),
];

const RUNS: &Lines = &[
    ("$F run --serialize -- ./sound", 0),
    ("$F run -- sh -c 'exit 42'", 42),
    (
        "$F run --fault cuMemAlloc=out_of_memory -- ./flawed",
        128 + 6,
    ),
    ("$F run --api hip --fault '*=out_of_memory' -- ./sound", 0),
    ("$F run --limit 8 -- ./sound", 1),
    (
        "$F run --limit 1MiB --no-realloc --events log -- ./sound && test -s log",
        0,
    ),
    ("FAULTSWEEP_RULES=cuInit=failed $F run -- ./sound", 1),
    ("GGML_POOL_LIMIT_MB=8B $F run -- ./sound", 1),
    (
        "GGML_POOL_LIMIT_MB=8B GGML_CUDA_POOL_LIMIT_MB=1 $F run -- ./sound",
        0,
    ),
];

const TOOLS: &Lines = &[
    (
        "echo 'CUDA error: out of memory' | $F classify | grep out_of_memory",
        0,
    ),
    (
        "echo ErrorDeviceLost >log; $F classify --json log | grep '\"device_lost\"'",
        0,
    ),
    ("$F devices --json --timeout 60 | grep '\"devices\"'", 0),
    (
        "for shell in bash zsh fish elvish powershell; do $F completions $shell | grep -c squeeze || exit; done",
        0,
    ),
    ("$F man | grep '^.TH faultsweep'", 0),
    (
        "$F --version && $F -V && $F --help && $F -h && $F help run",
        0,
    ),
];

const EXIT_CODES_AND_CI: &Lines = &[
    ("$F --no-such-flag -- ./sound", 2),
    ("$F run --fault nonsense -- ./sound", 2),
    ("$F report --out nowhere", 2),
    ("$F -- false", 3),
    ("$F -- echo no call", 3),
    ("$F $FEW --out full -- sh -c 'ln -sf /dev/full full/journal.jsonl; exec ./sound'", 70),
    ("exec $F -- sh -c \"kill -INT $$; exec sleep 600\"", 130),
    (
        "GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=job.md FAULTSWEEP_LOG=debug $F $FEW -- ./flawed >out 2>&1
         grep '^::error' out && grep crashed job.md",
        0,
    ),
];

const TABLES: [&Lines; 6] = [
    SWEEPS,
    RESULTS,
    SQUEEZES_AND_REPLAYS,
    RUNS,
    TOOLS,
    EXIT_CODES_AND_CI,
];

fn both_commands_exit_as_listed(lines: &Lines) {
    for command in ["OLD", "NEW"] {
        let workdir = workdir().env("FEW", FEW);
        for (line, code) in lines {
            let line = line.replace("$F ", &format!("\"${command}\" "));
            let ran = workdir.sh(&format!("set -f; {line}"));
            assert_eq!(ran.code, Some(*code), "{line}{ran}");
        }
    }
}

#[test]
fn sweeps_and_their_stored_results() {
    both_commands_exit_as_listed(SWEEPS);
}

#[test]
fn ways_to_tell_a_right_result() {
    both_commands_exit_as_listed(RESULTS);
}

#[test]
fn squeezes_and_replays() {
    both_commands_exit_as_listed(SQUEEZES_AND_REPLAYS);
}

#[test]
fn single_runs() {
    both_commands_exit_as_listed(RUNS);
}

#[test]
fn tools() {
    both_commands_exit_as_listed(TOOLS);
}

#[test]
fn exit_codes_and_ci_variables() {
    both_commands_exit_as_listed(EXIT_CODES_AND_CI);
}

/// The names that a section of a help text lists, such as `run`, or `-j` and `--jobs`.
fn listed(help: &str) -> impl Iterator<Item = &str> {
    let entries = help.lines().filter(|line| {
        let indent = line.len() - line.trim_start().len();
        indent == 2 || (indent == 6 && line.trim_start().starts_with("--"))
    });
    entries.flat_map(|entry| {
        let names = entry.trim_start().split("  ").next().unwrap();
        let names = names.split([' ', ',', '[']);
        names.filter(|name| name.starts_with(|c: char| c == '-' || c.is_ascii_lowercase()))
    })
}

#[test]
fn the_tables_use_every_subcommand_and_flag_in_the_help_of_0_1_0() {
    let workdir = workdir();
    let help = |subcommand| {
        workdir
            .sh(&format!("\"$OLD\" {subcommand} -h"))
            .exits(0)
            .stdout
    };
    let main_help = help("");
    let subcommands: Vec<_> = listed(&main_help)
        .filter(|name| !name.starts_with('-'))
        .collect();
    assert_eq!(subcommands.len(), 12, "{subcommands:?}");

    // The sweep itself is the subcommand with no name.
    let mut used = BTreeSet::new();
    for (line, _) in TABLES.into_iter().flatten() {
        for call in line.replace("$FEW", FEW).split("$F ").skip(1) {
            let words = call.split([' ', '=']).take_while(|word| *word != "--");
            let first = call.split(' ').next().unwrap();
            let subcommand = if subcommands.contains(&first) {
                first
            } else {
                ""
            };
            used.extend(words.map(|word| format!("{subcommand} {word}")));
        }
    }
    let mut offered = Vec::new();
    offered.extend(listed(&main_help).map(|name| match name.starts_with('-') {
        true => format!(" {name}"),
        false => format!("{name} {name}"),
    }));
    for subcommand in subcommands.into_iter().filter(|name| *name != "help") {
        let help = help(subcommand);
        let flags =
            listed(&help).filter(|name| name.starts_with('-') && !["-h", "--help"].contains(name));
        offered.extend(flags.map(|flag| format!("{subcommand} {flag}")));
    }
    assert!(
        offered.contains(&"replay --debugger".to_owned()),
        "{offered:?}"
    );
    offered.retain(|name| !used.contains(name));
    assert!(offered.is_empty(), "no line uses {offered:?}");
}
