//! Sweeps and squeezes of Vulkan programs, and the verdicts that they give.

use super::planted;
use crate::common::fixtures::{python_with, source};
use crate::common::{Workdir, set, tally};

#[test]
fn a_correct_program_gets_a_clean_sweep() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!("faultsweep --layers -- {}", planted()))
        .exits(0);
    let report = workdir.report();
    assert_eq!(report.0["complete"], true);
    assert_eq!(tally(report.trials()), "3 recovered, 29 reported");
    assert_eq!(
        tally(report.select("vkAllocateMemory", "out_of_memory", "once")),
        "1 recovered"
    );
    assert_eq!(
        tally(report.select("vkAllocateMemory", "out_of_memory", "repeat")),
        "1 reported"
    );
    // A mode that would fail no further call is left out.
    assert_eq!(
        report
            .trials()
            .iter()
            .filter(|trial| trial.get("function") == "vkCreateBuffer")
            .count(),
        1
    );
}

#[test]
fn each_planted_flaw_gets_its_verdict_and_its_replay_line_repeats_it() {
    let workdir = Workdir::with_lavapipe();
    let flaws = "hang crash swallow no-cause wrong-cause wrong-status leak cache noisy";
    let ran = workdir
        .sh(&format!(
            "faultsweep --timeout 5 --jobs 2 -- {} {flaws}",
            planted()
        ))
        .exits(1);
    let report = workdir.report();
    let expected = set([
        "hung vkCreateFence out_of_memory",
        "crashed vkCreateBuffer out_of_memory",
        "swallowed vkQueueSubmit device_lost",
        "swallowed vkQueueSubmit out_of_memory",
        "misreported vkCreateShaderModule out_of_memory",
        "misreported vkCreateDescriptorPool out_of_memory",
        "misreported vkCreateCommandPool out_of_memory",
        "leaked vkBindBufferMemory out_of_memory",
        "unreached vkCreateEvent out_of_memory",
    ]);
    assert_eq!(report.findings(), expected);
    assert_eq!(
        report.select("vkCreateBuffer", "out_of_memory", "once")[0].json["signal"],
        6
    );
    assert_eq!(
        report.select("vkBindBufferMemory", "out_of_memory", "once")[0].json["leaked_bytes"],
        4096
    );
    ran.says("fault   vkCreateBuffer  out_of_memory, once")
        .says("job.h:")
        .says("in      make_buffer < main");

    for trial in report
        .trials()
        .into_iter()
        .filter(|trial| trial.is_finding())
    {
        assert!(
            workdir
                .read(format!("faultsweep.out/{}", trial.get("log")))
                .starts_with(trial.verdict())
        );
        if trial.verdict() == "unreached" {
            workdir.sh("rm first-run").exits(0);
        }
        let replay = workdir.sh(trial.get("replay")).exits(1);
        assert!(replay.stdout.starts_with(trial.verdict()), "{replay}");
    }
}

#[test]
fn a_wrapper_cannot_hide_a_crash() {
    let crash = format!("{} crash", planted());
    for wrapper in [
        format!("sh -c '{crash}; echo done'"),
        format!("sh -c '{crash} | cat'"),
        format!("bash -c '({crash}) 2>&1 || true'"),
        format!("{crash} fork"),
        format!("python3 -c 'import os; os.system(\"exec {crash}\")'"),
        format!("python3 -c 'import subprocess; subprocess.run(\"{crash}\".split())'"),
    ] {
        let workdir = Workdir::with_lavapipe();
        workdir
            .sh(&format!(
                "faultsweep --only vkCreateBuffer,vkAllocateMemory --modes once -- {wrapper}"
            ))
            .exits(1);
        assert_eq!(
            workdir.report().findings(),
            set(["crashed vkCreateBuffer out_of_memory"]),
            "{wrapper}"
        );
    }
}

#[test]
fn a_forked_or_wrapped_program_that_reports_is_no_crash() {
    for wrapper in [
        format!("{} fork", planted()),
        format!(
            "python3 -c 'import os; exit(os.system(\"exec {}\") != 0)'",
            planted()
        ),
    ] {
        let workdir = Workdir::with_lavapipe();
        workdir
            .sh(&format!(
                "faultsweep --only vkCreateBuffer,vkQueueSubmit -- {wrapper}"
            ))
            .exits(0);
        assert_eq!(tally(workdir.report().trials()), "3 reported", "{wrapper}");
    }
}

#[test]
fn corruption_shows_what_a_programs_own_check_misses() {
    let workdir = Workdir::with_lavapipe();
    let faults = "drop,corrupt:nan,corrupt:zero,corrupt:bitflip,corrupt:stale";
    workdir
        .sh(&format!(
            "faultsweep --faults {faults} -- {} check",
            planted()
        ))
        .exits(1);
    let report = workdir.report();
    assert_eq!(
        tally(report.select("vkQueueSubmit", "corrupt:nan", "once")),
        "1 reported"
    );
    let missed = [
        "vkCmdDispatch drop",
        "vkQueueSubmit drop",
        "vkQueueSubmit corrupt:zero",
        "vkQueueSubmit corrupt:bitflip",
        "vkQueueSubmit corrupt:stale",
    ];
    assert_eq!(
        report.findings(),
        missed.map(|missed| format!("swallowed {missed}")).into()
    );
    assert_eq!(
        report.select("vkQueueSubmit", "corrupt:zero", "once")[0].json["nmse"],
        1.0
    );

    // A tolerance can let a flipped bit through, but never NaN.
    workdir
        .sh(&format!(
            "faultsweep --faults corrupt:nan,corrupt:bitflip --nmse 1e9 -- {}",
            planted()
        ))
        .exits(1);
    assert_eq!(tally(workdir.report().trials()), "1 recovered, 1 swallowed");
    assert_eq!(
        workdir.report().findings(),
        set(["swallowed vkQueueSubmit corrupt:nan"])
    );
}

#[test]
fn squeeze_finds_the_limit_and_the_band_below_it() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!("faultsweep squeeze -- {} grow", planted()))
        .exits(0)
        .says("the smallest limit that works is 5096 bytes");
    let bands = &workdir.json("faultsweep.out/squeeze.json")["bands"];
    assert_eq!(
        (&bands[0]["from"], &bands[0]["to"], &bands[0]["verdict"]),
        (&0.into(), &5095.into(), &"reported".into())
    );
}

#[test]
fn a_python_client_is_swept_as_a_script_and_under_pytest() {
    let python = python_with("vulkan", &["vulkan", "pytest"]).join("bin/python");
    let (python, client) = (python.display(), source("vulkan/test_client.py"));
    let (workdir, only) = (
        Workdir::with_lavapipe().env("PYTHONDONTWRITEBYTECODE", "1"),
        "--only vkAllocateMemory,vkMapMemory",
    );
    workdir
        .sh(&format!(
            "faultsweep {only} -- {python} {}",
            client.display()
        ))
        .exits(1);
    assert_eq!(
        workdir.report().findings(),
        set(["swallowed vkMapMemory out_of_memory"])
    );
    assert_eq!(tally(workdir.report().trials()), "1 reported, 1 swallowed");

    workdir
        .sh(&format!(
            "faultsweep {only} --exit-only -- {python} -m pytest -p no:cacheprovider {}",
            client.display()
        ))
        .exits(0);
    assert_eq!(tally(workdir.report().trials()), "1 reported, 1 unchecked");
}
