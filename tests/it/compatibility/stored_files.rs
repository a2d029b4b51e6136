//! 0.1.0 writes the files, and today's command opens them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{assert_same_sweep, workdir};
use crate::common::{Report, Workdir, set};
use crate::formats::{assert_keeps, documents};

/// A few trials, among which is each kind of finding that the flawed program has.
const SOME: &str = "--only cuMemAlloc,cuMemAllocHost,cuStreamSynchronize,cuMemcpyDtoH --modes once";

/// A working directory whose default output folder holds 0.1.0's sweep of the flawed program, and that report.
fn swept_by_0_1_0() -> (Workdir, Report) {
    let workdir = workdir();
    workdir.sh(&format!("\"$OLD\" {SOME} -- ./flawed")).exits(1);
    let report = workdir.report();
    let trials = report.trials();
    let verdicts: BTreeSet<_> = trials
        .iter()
        .map(|trial| trial.verdict().to_owned())
        .collect();
    assert_eq!(
        verdicts,
        set(["crashed", "leaked", "misreported", "recovered", "swallowed"])
    );
    (workdir, report)
}

/// Asserts that `new` has each of these stored trials, with all that was stored about it.
#[track_caller]
fn assert_keeps_trials(stored: &[Value], new: &Report) {
    let trials = new.trials();
    for old in stored {
        let kept = trials.iter().find(|trial| trial.json["id"] == old["id"]);
        let kept = kept.unwrap_or_else(|| panic!("the trial {} is lost", old["id"]));
        assert_keeps(old, kept.json, "trial");
    }
}

#[test]
fn the_same_command_line_gives_the_same_plan_sites_and_trials() {
    let workdir = workdir();
    // A plan's id covers its options, so each option that 0.1.0 had is given once.
    for (options, code) in [
        ("-- ./flawed", 1),
        (
            "--api cuda --only cuLaunchKernel --faults device_lost+after,device_lost+deferred,delay:1 --modes once \
             --hits all --timeout 60 --stdin sound --ignore x --ignore-key y --nmse 1e-6 -- ./sound",
            0,
        ),
        (
            "--only cuInit --faults failed --modes repeat --exit-only -- ./sound",
            0,
        ),
        (
            "--only cuMemcpyDtoH --faults corrupt:nan --hits last --modes persistent --output {dir}/r \
             --check 'grep \"2 4 6 8\"' -- sh -c 'exec ./sound >{dir}/r'",
            1,
        ),
    ] {
        workdir
            .sh(&format!("\"$OLD\" --out old {options}"))
            .exits(code);
        workdir
            .sh(&format!("\"$NEW\" --out new {options}"))
            .exits(code);
        assert_same_sweep(&workdir.report_in("old"), &workdir.report_in("new"));
    }
}

#[test]
fn a_report_is_shown_whole() {
    let (workdir, old) = swept_by_0_1_0();
    workdir
        .sh("rm faultsweep.out/report.html faultsweep.out/junit.xml")
        .exits(0);
    let shown = workdir.sh("\"$NEW\" report").exits(1).stdout;
    assert_keeps(&old.0, &workdir.report().0, "report");

    let page = workdir.read("faultsweep.out/report.html");
    for trial in old.trials() {
        assert!(page.contains(trial.get("id")), "{trial:?}");
        assert!(
            !trial.is_finding() || shown.contains(trial.get("function")),
            "{trial:?}\n{shown}"
        );
    }
    let cases = workdir
        .read("faultsweep.out/junit.xml")
        .matches("<testcase ")
        .count();
    assert_eq!(cases, old.trials().len());
}

#[test]
fn a_killed_sweep_is_resumed() {
    let workdir = workdir();
    // The seventh run comes after the two baselines and a few trials.
    let program = r#"if [ -e victim ]; then
            echo >>runs
            [ "$(wc -l <runs)" = 7 ] && kill -KILL "$(cat victim)"
        fi
        exec ./flawed"#;
    workdir.write("program.sh", program);
    let sweep = format!("{SOME} -- sh program.sh");
    let killed = workdir.sh(&format!(
        "echo $$ >victim; export TMPDIR=$PWD; exec \"$OLD\" {sweep}"
    ));
    assert_eq!(killed.code, None, "{killed}");
    workdir
        .sh("rm victim && cp -R faultsweep.out killed")
        .exits(0);

    // This joins the report and its journal.
    workdir.sh("\"$OLD\" report").exits(1);
    let stored = workdir.report().0["trials"].as_array().unwrap().clone();
    workdir
        .sh("rm -r faultsweep.out && mv killed faultsweep.out")
        .exits(0);
    workdir
        .sh(&format!("\"$OLD\" --out whole {sweep}"))
        .exits(1);
    let whole = workdir.report_in("whole");
    assert!(
        (1..whole.trials().len()).contains(&stored.len()),
        "{stored:?}"
    );

    workdir.sh(&format!("\"$NEW\" --resume {sweep}")).exits(1);
    assert_same_sweep(&whole, &workdir.report());
    assert_keeps_trials(&stored, &workdir.report());
}

#[test]
fn a_journal_gives_back_its_trials() {
    let workdir = workdir();
    // A sweep removes its journal as it goes, so the program points it at a file that stays.
    let program = "sh -c 'ln -sf ../journal.jsonl faultsweep.out/; exec ./flawed'";
    workdir
        .sh(&format!("\"$OLD\" {SOME} -- {program}"))
        .exits(1);
    let old = workdir.report();
    let mut started = old.0.clone();
    started["trials"] = json!([]);
    workdir.write("faultsweep.out/report.json", started.to_string());

    workdir
        .sh("mv journal.jsonl faultsweep.out/ && \"$NEW\" report")
        .exits(1);
    assert_keeps(&old.0, &workdir.report().0, "report");
}

#[test]
fn shards_are_merged_with_each_other_and_with_todays() {
    let workdir = workdir();
    for (command, shard) in [("OLD", 0), ("OLD", 1), ("NEW", 1)] {
        let folder = format!("{command}{shard}");
        let ran = workdir.sh(&format!(
            "\"${command}\" {SOME} --shard {shard}/2 --out {folder} -- ./flawed"
        ));
        assert!(matches!(ran.code, Some(0 | 1)), "{ran}");
    }
    workdir.sh("\"$OLD\" merge OLD0 OLD1 --out new").exits(1);
    // Both write to one folder, since a replay line names it.
    workdir.sh("mv new old").exits(0);
    let old = workdir.report_in("old");

    workdir.sh("\"$NEW\" merge OLD0 OLD1 --out new").exits(1);
    assert_keeps(&old.0, &workdir.report_in("new").0, "merged");
    for trial in old.trials() {
        let [then, now] =
            ["old", "new"].map(|folder| workdir.read(format!("{folder}/{}", trial.get("log"))));
        assert_eq!(then, now);
    }
    workdir.sh("\"$NEW\" merge OLD0 NEW1 --out mixed").exits(1);
    assert_same_sweep(&old, &workdir.report_in("mixed"));
}

#[test]
fn each_replay_line_gives_its_verdict_again() {
    let (workdir, old) = swept_by_0_1_0();
    for trial in old.trials() {
        // The line calls `faultsweep`, which is today's.
        let ran = workdir
            .sh(trial.get("replay"))
            .exits(trial.is_finding().into());
        assert!(ran.stdout.contains(trial.verdict()), "{trial:?}{ran}");
    }
}

#[test]
fn a_known_file_accepts_the_same_findings_and_no_more() {
    let (workdir, old) = swept_by_0_1_0();
    workdir
        .sh("\"$OLD\" known known.toml --reason 'from 0.1.0'")
        .exits(0);
    workdir
        .sh(&format!(
            "\"$NEW\" {SOME} --known known.toml --out new -- ./flawed"
        ))
        .exits(0);
    let new = workdir.report_in("new");
    assert_same_sweep(&old, &new);
    assert_eq!(new.0["stale_known"], json!([]));
    for trial in new.trials().into_iter().filter(|trial| trial.is_finding()) {
        assert_eq!(trial.get("known"), "from 0.1.0");
    }

    let known = workdir.read("known.toml");
    workdir.sh("\"$NEW\" known known.toml --out new").exits(0);
    assert_eq!(workdir.read("known.toml"), known, "nothing is left to add");
    workdir.write("known.toml", &known[..known.rfind("[[known]]").unwrap()]);
    workdir
        .sh("\"$NEW\" report --out new --known known.toml")
        .exits(1);
}

#[test]
fn a_site_id_in_a_rule_selects_the_same_call_and_the_event_log_keeps_its_keys() {
    let (workdir, old) = swept_by_0_1_0();
    for trial in old.trials() {
        let by_id = format!("@{}={}", trial.get("site"), trial.get("fault"));
        for rule in [trial.get("rule"), &by_id] {
            let [(old_code, old_events), (new_code, new_events)] = ["OLD", "NEW"].map(|command| {
                let ran = workdir.sh(&format!(
                    "\"${command}\" run --events log --fault '{rule}' -- ./flawed"
                ));
                let mut events = documents(&workdir.path("log"));
                // A later release may log more kinds of event.
                let kinds = ["call", "fault", "charge", "release", "refusal"];
                events.retain(|event| kinds.iter().any(|kind| event["event"] == *kind));
                for event in &mut events {
                    for key in ["pid", "time_us"] {
                        event[key] = event[key].is_u64().into();
                    }
                }
                (ran.code, events)
            });
            let faults = new_events.iter().filter(|event| event["event"] == "fault");
            let sites: Vec<_> = faults.map(|event| event["site"].as_str()).collect();
            assert_eq!(sites, [Some(trial.get("site"))], "{rule}");
            assert_eq!(old_code, new_code, "{rule}");
            assert_keeps(&old_events.into(), &new_events.into(), rule);
        }
    }
}

#[test]
fn a_squeeze_opens_whole_and_its_bands_are_replayed() {
    let workdir = workdir();
    workdir.sh("\"$OLD\" squeeze -- ./flawed").exits(1);
    let old = workdir.json("faultsweep.out/squeeze.json");
    let opened = faultsweep_sweep::report::Folder::read_squeeze(&workdir.path("faultsweep.out"));
    assert_keeps(&old, &json!(opened.unwrap()), "squeeze");

    let bands = old["bands"].as_array().unwrap();
    assert!(bands.len() > 1, "{bands:?}");
    for band in bands {
        let verdict = band["verdict"].as_str().unwrap();
        let is_finding = !["reported", "recovered"].contains(&verdict);
        let ran = workdir
            .sh(band["replay"].as_str().unwrap())
            .exits(is_finding.into());
        assert!(ran.stdout.contains(verdict), "{band}{ran}");
    }
}

/// 0.1.0 took the lines of a Python program for one site, and named the interpreter's functions.
#[test]
fn a_python_programs_known_file_rule_and_replay_still_work() {
    let workdir = workdir();
    let script = format!(
        "import ctypes\nctypes.CDLL('{}', ctypes.RTLD_GLOBAL)\nallocate = ctypes.CDLL(None).ggml_backend_buft_alloc_buffer\n\
         allocate.restype = ctypes.c_void_p\ndef load():\n    return allocate(None, 64)\nprint(bool(load()))\n",
        crate::kinds::device()
    );
    workdir.write("job.py", script);
    workdir.sh("\"$OLD\" --out old -- python3 job.py").exits(1);
    workdir.sh("\"$OLD\" known --out old known.toml").exits(0);
    let new = workdir
        .sh("\"$NEW\" --known known.toml -- python3 job.py")
        .exits(0);
    assert!(!new.says("1 finding accepted").stdout.contains("stale"));

    let (old, new) = (workdir.report_in("old"), workdir.report());
    let trial = old.trials()[0];
    assert!(new.trials()[0].is_under("load") && new.trials()[0].get("site") != trial.get("site"));
    workdir
        .sh(&format!(
            "\"$NEW\" run --must-fire --fault '{}' -- python3 job.py",
            trial.get("rule")
        ))
        .exits(0)
        .says("False");
    workdir
        .sh(&format!("\"$NEW\" replay --out old {}", trial.get("id")))
        .exits(1)
        .says("swallowed");
}
