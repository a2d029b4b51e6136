//! `squeeze` on the reference back end: its replay lines and its folder.

use crate::common::Workdir;
use crate::common::fixtures::{BACKEND, PROBE, READY, example};

/// Runs the replay line of each band in `folder` from elsewhere, and gives the verdicts.
fn replay_each_band(workdir: &Workdir, folder: &str) -> Vec<String> {
    let squeeze = workdir.json(format!("{folder}/squeeze.json"));
    let replay = |band: &serde_json::Value| {
        let verdict = band["verdict"].as_str().unwrap();
        let passes = ["reported", "recovered"].contains(&verdict);
        let ran = workdir
            .sh(&format!("cd / && {}", band["replay"].as_str().unwrap()))
            .exits(i32::from(!passes))
            .says(&format!(
                "{verdict}  under a limit of {} byte",
                band["from"]
            ));
        assert!(!ran.stdout.contains("in the squeeze it was"), "{ran}");
        verdict.to_owned()
    };
    squeeze["bands"]
        .as_array()
        .unwrap()
        .iter()
        .map(replay)
        .collect()
}

#[test]
fn a_replay_has_the_input_and_the_output_file_of_its_squeeze() {
    let workdir = Workdir::new();
    workdir.write("input", "go\n");
    workdir.write("job", format!("read word && {BACKEND} >\"$1\""));
    workdir.sh(
        "faultsweep squeeze --out \"it's here\" --stdin input --output {dir}/r -- sh job {dir}/r",
    )
    .exits(1)
    .says("limit-278528\n");
    assert_eq!(
        replay_each_band(&workdir, "it's here"),
        ["crashed", "reported", "misreported", "recovered"]
    );
}

#[test]
fn a_replay_probes_a_server() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep squeeze --out served {READY} {PROBE} -- {} {{port}}",
            example("server")
        ))
        .exits(0)
        .says("the smallest limit that works is 589824 bytes");
    assert_eq!(
        replay_each_band(&workdir, "served"),
        ["reported", "recovered"]
    );
}

#[test]
fn a_replay_takes_any_limit_a_debugger_and_a_fixed_program() {
    let workdir = Workdir::new();
    workdir.write("job.sh", BACKEND);
    workdir.sh("faultsweep squeeze -- sh job.sh").exits(1);
    workdir
        .sh("faultsweep replay limit-1GiB")
        .exits(0)
        .says("recovered");
    workdir
        .sh("faultsweep replay --debugger=env limit-0")
        .exits(101)
        .says("memory was refused at 1 site");
    workdir
        .sh("faultsweep replay limit-lots")
        .exits(2)
        .says("lots");
    workdir
        .sh("faultsweep replay --out . limit-0")
        .exits(2)
        .says("holds no squeeze.json");

    workdir.write(
        "job.sh",
        format!("{BACKEND} || {{ echo 'error: out of memory' >&2; exit 1; }}"),
    );
    workdir
        .sh("faultsweep replay limit-300000")
        .exits(0)
        .says("in the squeeze it was misreported");
}

#[test]
fn a_folder_that_has_lost_its_hidden_files_is_still_ours() {
    let workdir = Workdir::new();
    let squeeze = format!("faultsweep squeeze -- {BACKEND}");
    workdir
        .sh(&format!(
            "{squeeze}; rm faultsweep.out/.faultsweep; {squeeze}"
        ))
        .exits(1)
        .says("the earlier results are now in faultsweep.out/earlier/1");
}
