//! Server mode, on the example server and on one with bad habits. Everything is on loopback.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::common::fixtures::{PROBE, READY, example, source};
use crate::common::{Workdir, eventually, set, tally};

fn server() -> String {
    example("server")
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn start(workdir: &Workdir) -> (Running, u16) {
    let program = server();
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let running = Running(
        workdir
            .command(program)
            .arg(port.to_string())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually("the server is ready", || {
        workdir
            .sh(&format!("curl -sf http://127.0.0.1:{port}/health"))
            .code
            == Some(0)
    });
    (running, port)
}

#[test]
fn under_a_short_limit_the_client_reads_out_of_memory_and_a_smaller_request_works() {
    let workdir = Workdir::new().env("GGML_POOL_LIMIT_MB", "1");
    let (_running, port) = start(&workdir);
    let ask = |prompt| {
        workdir.sh(&format!(
            "curl -sS --fail-with-body --data '{prompt}' http://127.0.0.1:{port}/completion"
        ))
    };
    let refused = ask("a prompt that is too long")
        .exits(22)
        .says(r#""message":"Out of memory""#);
    assert!(!refused.stdout.contains("Compute error"));
    ask("hello").exits(0).says("tokens");
}

#[test]
fn the_example_servers_sweep_is_clean_at_start_up_and_during_a_request() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep --jobs 2 {READY} {PROBE} -- {} {{port}}",
            server()
        ))
        .exits(0);
    let report = workdir.report();
    assert_eq!(tally(report.trials()), "5 recovered, 11 reported");
    let at = |label| {
        tally(
            report
                .trials()
                .into_iter()
                .filter(|trial| trial.get("label") == label),
        )
    };
    assert_eq!(
        (at("host weight"), at("transient arena")),
        ("1 reported".to_owned(), "1 reported".to_owned())
    );
}

#[test]
fn each_flaw_shows_through_http_and_a_leak_on_a_server_that_lives_on() {
    let workdir = Workdir::new();
    let flaws = "DropToken IgnoreStatus ForgetRelease Unwrap";
    workdir
        .sh(&format!(
            "faultsweep --jobs 2 --faults out_of_memory {READY} {PROBE} -- {} {{port}} {flaws}",
            server()
        ))
        .exits(1);
    let expected = [
        "crashed charge",
        "misreported charge",
        "swallowed point",
        "leaked point",
    ];
    assert_eq!(
        workdir.report().findings(),
        expected
            .map(|finding| format!("{finding} out_of_memory"))
            .into()
    );
    // The request failed honestly, but the server still holds what it took for it.
    assert_eq!(
        tally(
            workdir
                .report()
                .select("point", "out_of_memory", "persistent")
        ),
        "1 leaked"
    );
}

#[test]
fn the_verdict_is_on_what_the_client_saw() {
    for (habit, site, verdict) in [
        ("none", "transient*", "reported"),
        ("vague", "transient*", "misreported"),
        ("remember", "transient*", "poisoned"),
        ("abort", "transient*", "crashed"),
        ("stall", "transient*", "hung"),
        ("deaf", "transient*", "hung"),
        ("none", "host*", "reported"),
    ] {
        let workdir = Workdir::new();
        let probe = "--probe 'curl -sS --fail-with-body http://127.0.0.1:$FAULTSWEEP_PORT/stream'";
        let front = format!(
            "python3 {} {{port}} {habit}",
            source("server/front.py").display()
        );
        workdir.sh(&format!(
            "faultsweep --timeout 5 --only '{site}' {READY} {probe} -- {front}"
        ));
        let report = workdir.report();
        assert_eq!(tally(report.trials()), format!("1 {verdict}"), "{habit}");
        assert_eq!(
            report.trials()[0]
                .get("detail")
                .contains("replaced a worker that ended in a Rust panic"),
            site == "host*"
        );
    }
}

#[test]
fn a_probe_that_hides_the_response_is_told_so() {
    let workdir = Workdir::new();
    let silent = PROBE.replace("-sS --fail-with-body", "-sf");
    workdir
        .sh(&format!(
            "faultsweep --only 'transient*' {READY} {silent} -- {} {{port}}",
            server()
        ))
        .exits(1)
        .says("curl -sS --fail-with-body");
    assert_eq!(
        workdir.report().findings(),
        set(["misreported charge out_of_memory"])
    );
}

#[test]
fn a_server_that_never_gets_ready_or_whose_port_is_taken_gets_a_clear_message() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep --timeout 1 {READY} {PROBE} -- sleep 100"
        ))
        .exits(3)
        .says("never got ready in 1 s");
    workdir
        .sh(&format!(
            "faultsweep {READY} {PROBE} -- {} nonsense",
            server()
        ))
        .exits(3)
        .says("ended before it was ready")
        .says("usage:");

    let (_running, port) = start(&workdir);
    let fixed = |line: String| line.replace("{port}", &port.to_string());
    workdir
        .sh(&fixed(format!(
            "faultsweep {READY} {PROBE} -- {} {{port}}",
            server()
        )))
        .exits(3)
        .says("its port is taken");
    workdir
        .sh(&fixed(format!(
            "faultsweep --ready false {PROBE} -- {} {{port}}",
            server()
        )))
        .exits(3)
        .says("Its port is taken");
    workdir
        .sh(&fixed(format!(
            "faultsweep --jobs 2 {READY} {PROBE} -- {} {{port}}",
            server()
        )))
        .exits(2)
        .says("Write {port}");
}
