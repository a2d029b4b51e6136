//! `faultsweep classify`. The classifier's own tests cover the classes.

use crate::common::Workdir;

#[test]
fn classify_reads_files_and_standard_input() {
    let workdir = Workdir::new();
    workdir.write(
        "lost.log",
        "starting\r\n\x1b[31mvkQueueSubmit: VK_ERROR_DEVICE_LOST\x1b[0m\r\n",
    );
    workdir.write("fine.log", "all is well\n");
    let printed = workdir
        .sh("faultsweep classify --json lost.log fine.log")
        .exits(0)
        .stdout;
    let lines: Vec<serde_json::Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let evidence = serde_json::json!({"level": "code", "text": "VK_ERROR_DEVICE_LOST", "line": 2});
    let next = lines[0]["next"].as_str().unwrap();
    assert!(next.starts_with("restart the process"), "{next}");
    assert_eq!(
        lines[0],
        serde_json::json!({"path": "lost.log", "class": "device_lost", "status": "failed", "evidence": evidence, "hint": null,
            "line_number": 2, "line": "vkQueueSubmit: VK_ERROR_DEVICE_LOST", "memory": null, "requested_bytes": null, "next": next})
    );
    assert_eq!(
        (&lines[1]["class"], &lines[1]["status"]),
        (&"none".into(), &"success".into())
    );
    workdir
        .sh("echo 'refused (POOL_EXHAUSTED)' | faultsweep classify")
        .exits(0)
        .says("out_of_memory (alloc_failed)");
    workdir
        .sh("faultsweep classify missing.log fine.log")
        .exits(2)
        .says("cannot read missing.log")
        .says("fine.log: none");
}

#[test]
fn the_manual_shows_what_classify_prints() {
    crate::manual::follow(&["classifier.md"], "## In Rust");
}

#[test]
fn the_memory_and_the_amount_are_in_the_json() {
    let printed = Workdir::new()
        .sh("echo 'MemoryError: Unable to allocate 2 GiB' | faultsweep classify --json")
        .exits(0)
        .stdout;
    let found: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(found["memory"], "host");
    assert_eq!(found["requested_bytes"], 2u64 << 30);
}

#[test]
fn a_line_is_shown_whole_and_as_text_and_a_very_long_one_near_its_evidence() {
    let workdir = Workdir::new();
    let line = format!("{}out of memory, in C:\\new\\tool.exe", "step ".repeat(400));
    workdir.write("whole.log", format!("\x1b[31m{line}\x07\n"));
    let ran = workdir.sh("faultsweep classify whole.log").exits(0);
    ran.says(&format!("line 1    {line}\\u{{7}}\n"));

    workdir.write(
        "long.log",
        "step ".repeat(100_000) + "out of memory at the end",
    );
    let ran = workdir.sh("faultsweep classify long.log").exits(0);
    assert!(ran.stdout.len() < 5000, "{}", ran.stdout.len());
    ran.says("step out of memory at the end");
}

#[test]
fn an_empty_input_gets_a_warning_and_its_usual_result() {
    let workdir = Workdir::new();
    workdir.write("blank.log", "\r\n\n");
    let ran = workdir
        .sh("faultsweep classify --json blank.log - </dev/null")
        .exits(0);
    assert_eq!(ran.stdout.matches(r#""class":"none""#).count(), 2);
    ran.says("blank.log is empty")
        .says("standard input is empty");
    let ran = workdir.sh("echo ready | faultsweep classify").exits(0);
    assert_eq!(ran.stderr, "");
}
