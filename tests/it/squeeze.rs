//! `squeeze` on the reference back end: its replay lines and its folder.

use crate::common::Desk;
use crate::common::fixtures::{BACKEND, PROBE, READY, example};

/// Runs the replay line of each band in `folder` from elsewhere, and gives the verdicts.
fn replay_each_band(desk: &Desk, folder: &str) -> Vec<String> {
    let squeeze = desk.json(format!("{folder}/squeeze.json"));
    let replay = |band: &serde_json::Value| {
        let verdict = band["verdict"].as_str().unwrap();
        let passes = ["reported", "recovered"].contains(&verdict);
        let ran = desk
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
    let desk = Desk::new();
    desk.write("input", "go\n");
    desk.write("job", format!("read word && {BACKEND} >\"$1\""));
    desk.sh(
        "faultsweep squeeze --out \"it's here\" --stdin input --output {dir}/r -- sh job {dir}/r",
    )
    .exits(1)
    .says("limit-278528\n");
    assert_eq!(
        replay_each_band(&desk, "it's here"),
        ["crashed", "reported", "misreported", "recovered"]
    );
}

#[test]
fn a_replay_probes_a_server() {
    let desk = Desk::new();
    desk.sh(&format!(
        "faultsweep squeeze --out served {READY} {PROBE} -- {} {{port}}",
        example("server")
    ))
    .exits(0)
    .says("the smallest limit that works is 589824 bytes");
    assert_eq!(replay_each_band(&desk, "served"), ["reported", "recovered"]);
}

#[test]
fn a_replay_takes_any_limit_a_debugger_and_a_fixed_program() {
    let desk = Desk::new();
    desk.write("job.sh", BACKEND);
    desk.sh("faultsweep squeeze -- sh job.sh").exits(1);
    desk.sh("faultsweep replay limit-1GiB")
        .exits(0)
        .says("recovered");
    desk.sh("faultsweep replay --debugger=env limit-0")
        .exits(101)
        .says("memory was refused at 1 site");
    desk.sh("faultsweep replay limit-lots")
        .exits(2)
        .says("lots");
    desk.sh("faultsweep replay --out . limit-0")
        .exits(2)
        .says("holds no squeeze.json");

    desk.write(
        "job.sh",
        format!("{BACKEND} || {{ echo 'error: out of memory' >&2; exit 1; }}"),
    );
    desk.sh("faultsweep replay limit-300000")
        .exits(0)
        .says("in the squeeze it was misreported");
}

#[test]
fn a_folder_that_has_lost_its_hidden_files_is_still_ours() {
    let desk = Desk::new();
    let squeeze = format!("faultsweep squeeze -- {BACKEND}");
    desk.sh(&format!(
        "{squeeze}; rm faultsweep.out/.faultsweep; {squeeze}"
    ))
    .exits(1)
    .says("the earlier results are now in faultsweep.out/earlier/1");
}
