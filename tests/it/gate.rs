//! The sweep as a gate in CI: known findings, shards, and an output folder that loses nothing.

use std::collections::BTreeSet;

use crate::common::fixtures::{BACKEND, compile, shader, source};
use crate::common::{Report, Workdir, tally};

fn entries(known: &str) -> Vec<&str> {
    known.split_inclusive("\n\n").collect()
}

#[test]
fn a_written_known_file_accepts_the_findings_and_each_entry_is_needed() {
    let workdir = Workdir::new();
    workdir.sh(&format!("faultsweep -- {BACKEND}")).exits(1);
    workdir
        .sh("faultsweep known known.toml --reason 'see the tracker'")
        .exits(0);
    workdir
        .sh(&format!("faultsweep --known known.toml -- {BACKEND}"))
        .exits(0)
        .says("10 findings accepted");
    assert!(
        workdir
            .report()
            .trials()
            .iter()
            .all(|trial| (trial.json["known"] == "see the tracker") == trial.is_finding())
    );

    let known = workdir.read("known.toml");
    for removed in 1..entries(&known).len() {
        let mut rest = entries(&known);
        rest.remove(removed);
        workdir.write("less.toml", rest.concat());
        workdir
            .sh("faultsweep report --known less.toml")
            .exits(1)
            .says("9 findings accepted");
    }

    // Writing again adds only what is missing, and leaves people's words alone.
    let edited = format!("# ours\n{}", entries(&known)[..3].concat());
    workdir.write("known.toml", &edited);
    workdir
        .sh("faultsweep known known.toml")
        .exits(0)
        .says("8 entries added");
    assert!(workdir.read("known.toml").starts_with(&edited));
    workdir.sh("faultsweep report --known known.toml").exits(0);
}

#[test]
fn known_entries_outlive_a_rebuild_and_a_worse_or_further_finding_is_new() {
    let workdir = Workdir::with_lavapipe();
    let shader = shader(&source("vulkan/square.comp"));
    let sweep = |padding: &str, flaws: &str| {
        let program = compile(
            "vulkan/planted.c",
            "planted",
            &["-lvulkan", "-lm", &format!("-falign-functions={padding}")],
        );
        workdir.sh(&format!(
            "faultsweep --only 'vkCreate*r*' --known known.toml -- {program} {shader} {flaws}"
        ))
    };
    let site_ids = || {
        workdir
            .report()
            .trials()
            .iter()
            .map(|trial| trial.get("site").to_owned())
            .collect::<BTreeSet<_>>()
    };
    workdir.write("known.toml", "");
    sweep("1", "crash").exits(1);
    let before = site_ids();
    workdir.sh("faultsweep known known.toml").exits(0);
    sweep("256", "crash").exits(0);
    assert!(
        before.is_disjoint(&site_ids()),
        "the rebuild must move the sites"
    );
    sweep("256", "crash no-cause")
        .exits(1)
        .says("misreported  vkCreateShaderModule");
    sweep("256", "").exits(0).says("stale: no finding matches the known entry at line 4: crashed vkCreateBuffer in make_buffer");
}

#[test]
fn an_entry_accepts_only_what_its_keys_say() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep --only graph_compute --faults failed,device_lost -- {BACKEND}"
        ))
        .exits(1);
    for (keys, code) in [
        ("verdict = 'swallowed'", 0),
        ("verdict = 'crashed'", 0),
        ("verdict = 'misreported'", 1),
        (
            "verdict = 'swallowed'\ncount = 2\napi = 'linked'\nlabel = 'graph_*'\nsymbol = '*::decode'\nmode = 'once'",
            0,
        ),
        ("verdict = 'swallowed'\ncount = 1", 1),
        ("verdict = 'swallowed'\nfault = 'failed'", 1),
        ("verdict = 'swallowed'\nmode = 'repeat'", 1),
        ("verdict = 'swallowed'\napi = 'vulkan'", 1),
        ("verdict = 'swallowed'\ndevice = 1", 1),
        ("verdict = 'swallowed'\nsymbol = '*::upload'", 1),
    ] {
        workdir.write(
            "known.toml",
            format!("[[known]]\nfunction = 'point'\nreason = 'r'\n{keys}\n"),
        );
        assert_eq!(
            workdir.sh("faultsweep report --known known.toml").code,
            Some(code),
            "{keys}"
        );
    }
}

#[test]
fn a_known_file_loads_however_it_was_saved_and_a_mistake_is_named_with_its_line() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!("faultsweep --only 'host*' -- {BACKEND}"))
        .exits(1);
    let clean = "# é\n\n[[known]]\nfunction = \"charge\"\nverdict = \"crashed\"\nreason = \"r\"\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        utf16[2..].to_vec(),
        clean.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        utf16,
    ] {
        workdir.write("known.toml", saved);
        workdir.sh("faultsweep report --known known.toml").exits(0);
    }
    for (from, to, expected) in [
        ("verdict", "verdikt", "line 5: unknown field `verdikt`"),
        ("crashed", "crashes", "line 5: unknown variant `crashes`"),
        ("reason = \"r\"", "", "line 3: missing field `reason`"),
        ("\"r\"", "\" \"", "line 3: `reason` is empty"),
        ("charge", "vkQueueSumbit", "did you mean `vkQueueSubmit`?"),
        (
            "[[known]]",
            "[[finding]]",
            "line 3: unknown field `finding`",
        ),
        ("# é", "format = 2", "use a newer faultsweep"),
    ] {
        workdir.write("known.toml", clean.replace(from, to).replace('\n', "\r\n"));
        workdir
            .sh("faultsweep report --known known.toml")
            .exits(2)
            .says(expected);
    }
    workdir
        .sh("faultsweep report --known /dev/zero")
        .exits(2)
        .says("larger than the limit of 8 MiB");
}

fn verdicts(report: &Report) -> Vec<String> {
    report
        .trials()
        .iter()
        .map(|trial| {
            ["id", "site", "fault", "mode", "verdict"]
                .map(|key| trial.get(key))
                .join(" ")
        })
        .collect()
}

#[test]
fn shards_merge_into_one_sweep_and_strangers_are_refused() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!("faultsweep --out whole -- {BACKEND}"))
        .exits(1);
    workdir.sh(&format!(
        "for k in 0 1 2; do faultsweep --shard $k/3 --out s$k -- {BACKEND}; done"
    ));
    workdir
        .sh("faultsweep merge s2 s0 s1 --out merged")
        .exits(1);
    let (whole, merged) = (workdir.report_in("whole"), workdir.report_in("merged"));
    assert_eq!(verdicts(&merged), verdicts(&whole));
    assert!(
        ["summary", "sites", "untried_hits", "complete"]
            .iter()
            .all(|&key| merged.0[key] == whole.0[key])
    );
    assert!(workdir.report_in("s0").trials().len() < whole.trials().len());
    let first = merged.trials()[0];
    assert!(
        workdir
            .read(format!("merged/{}", first.get("log")))
            .starts_with(first.verdict())
    );
    workdir
        .sh(&format!("rm -r whole; {}", first.get("replay")))
        .says(first.verdict());

    workdir
        .sh("faultsweep merge s0 s2 --out m")
        .exits(2)
        .says("missing: 1/3");
    workdir
        .sh("faultsweep merge s0 s1 s1 s2 --out m")
        .exits(2)
        .says("given twice");
    workdir
        .sh("faultsweep merge s0 s1 s2 --out s1")
        .exits(2)
        .says("one of the shards");
    workdir.sh(&format!(
        "faultsweep --shard 1/3 --modes once --out other -- {BACKEND}"
    ));
    workdir
        .sh("faultsweep merge s0 other s2 --out m")
        .exits(2)
        .says("another plan");
    let empty = workdir.sh(&format!("for k in 0 1; do faultsweep --only 'host*' --shard $k/2 -- {BACKEND} >/dev/null; echo $?; done"));
    assert_eq!(
        empty.stdout.lines().collect::<BTreeSet<_>>(),
        ["0", "1"].into(),
        "the empty shard exits 0"
    );
}

#[test]
fn resume_refuses_another_program_or_plan_and_keeps_the_trials() {
    let workdir = Workdir::new();
    workdir.write("program.sh", BACKEND);
    workdir
        .sh("faultsweep --only upload -- sh program.sh")
        .exits(1);
    let before = verdicts(&workdir.report());
    workdir
        .sh("faultsweep --resume --only 'host*' -- sh program.sh")
        .exits(2)
        .says("--only differs: this sweep has `host*`, and the other has `upload`");
    workdir.write("program.sh", format!("{BACKEND} # edited"));
    workdir
        .sh("faultsweep --resume --only upload -- sh program.sh")
        .exits(2)
        .says("the program has changed");
    assert_eq!(verdicts(&workdir.report()), before);
}

#[test]
fn a_second_sweep_keeps_the_first_and_other_peoples_files() {
    let workdir = Workdir::new();
    workdir
        .sh("mkdir out theirs; echo mine >out/notes; echo '{}' >theirs/report.json")
        .exits(0);
    workdir
        .sh(&format!("faultsweep --out out --only 'host*' -- {BACKEND}"))
        .exits(1);
    workdir
        .sh(&format!(
            "faultsweep --out out --only 'transient*' -- {BACKEND}"
        ))
        .exits(1)
        .says("earlier/1");
    assert_eq!(
        tally(workdir.report_in("out/earlier/1").trials()),
        "1 crashed"
    );
    assert_eq!(tally(workdir.report_in("out").trials()), "1 misreported");
    assert_eq!(workdir.read("out/notes"), "mine\n");
    workdir
        .sh(&format!("faultsweep --out theirs -- {BACKEND}"))
        .exits(2)
        .says("that faultsweep did not write");
    assert_eq!(workdir.read("theirs/report.json"), "{}\n");
}

#[test]
fn a_full_disk_stops_the_sweep_and_loses_no_finished_trial() {
    let workdir = Workdir::new();
    // From the sixth run on, every file that the sweep starts to write is on a full device.
    let fill =
        "echo >>runs; [ $(wc -l <runs) = 6 ] && ln -s /dev/full faultsweep.out/.faultsweep-draft";
    workdir.write("program.sh", format!("{fill}\nexec {BACKEND}"));
    let ran = workdir
        .sh("faultsweep --only upload -- sh program.sh")
        .exits(70)
        .says("No space left on device");
    let finished = ran
        .stderr
        .lines()
        .filter(|line| line.starts_with('['))
        .count();
    assert_eq!((finished, workdir.report().trials().len()), (4, 4));
    workdir
        .sh("faultsweep --resume --only upload -- sh program.sh")
        .exits(1)
        .says("resuming after 4 trials");
    assert_eq!(tally(workdir.report().trials()), "4 leaked, 4 reported");
}

#[test]
fn odd_paths_and_arguments_stay_text_and_no_variable_is_stored() {
    let workdir = Workdir::new().env("API_KEY", "hunter2-secret");
    let odd = r#""$(printf 'a b\047\042$(touch pwned)<&>\033[1m\n\377;')""#;
    let program = format!("sh -c '[ \"$0\" = \"$ODD\" ] && {BACKEND}' {odd}");
    workdir
        .sh(&format!(
            "export ODD={odd}; faultsweep --out {odd} --only 'host*' -- {program}"
        ))
        .exits(1);
    workdir.sh(&format!("cp -r {odd} copy")).exits(0);
    let report = workdir.report_in("copy");
    workdir
        .sh(&format!(
            "export ODD={odd}; {}",
            report.trials()[0].get("replay")
        ))
        .exits(1)
        .says("crashed");
    assert!(!workdir.path("pwned").exists());
    workdir.sh("grep -r hunter2 copy").exits(1);
}
