//! Servers that answer a failed request well, and are worse for it afterwards.

use super::*;
use crate::common::fixtures::{PROBE, READY};
use crate::rig::Simulated;

/// The options for one trial, at the computation of a request.
const REQUEST: &str = "--api ggml --only ggml_graph_compute --faults out_of_memory --modes once";

/// The arguments that sweep the server, for [`sweep_each`].
fn server(options: &str) -> String {
    let driver = Simulated::Cuda.library();
    let folder = Path::new(&driver).parent().unwrap().display();
    let server = program_with("server.cpp", &[&driver, &format!("-Wl,-rpath,{folder}")]);
    let probe = "--probe 'curl -sS --fail-with-body http://127.0.0.1:{port}/score'";
    format!("{options} {READY} {probe} -- {server} {{port}} WORDS")
}

#[test]
fn a_slot_that_each_failure_loses_shows_once_none_is_left() {
    sweep_each(
        &server(&format!("{REQUEST} --timeout 8")),
        [
            ("lose-slot", "poisoned"),
            ("lose-slot wait-for-slot", "hung"),
            ("wait-for-slot", "reported"),
        ],
    );
}

#[test]
fn host_memory_that_grows_with_each_failure_has_leaked() {
    sweep_each(
        &server(REQUEST),
        [("keep-prompts", "leaked"), ("keep-last-prompt", "reported")],
    );
}

#[test]
fn device_memory_that_grows_with_each_failure_has_leaked_though_shutdown_frees_it() {
    sweep_each(
        &server(REQUEST),
        [
            ("keep-buffers", "leaked"),
            ("keep-first-buffer", "reported"),
        ],
    );
}

#[test]
fn a_server_that_ends_or_dies_after_a_failure_has_crashed() {
    sweep_each(
        &server(REQUEST),
        [
            ("exit-0", "crashed"),
            ("exit-1", "crashed"),
            ("abort-when-idle", "crashed"),
        ],
    );
}

#[test]
fn a_dropped_connection_is_no_report_even_of_a_fault_with_no_cause() {
    sweep_each(
        &server(&format!("--api ggml {COMPUTATIONS}")),
        [("drop-connection", "misreported"), ("", "reported")],
    );
}

#[test]
fn a_server_that_is_ready_without_its_weights_is_poisoned() {
    sweep_each(
        &server(&format!("--api ggml {ALLOCATIONS}")),
        [
            ("weights serve-anyway", "poisoned reported"),
            ("weights", "reported"),
        ],
    );
}

#[test]
fn after_a_lost_device_a_server_must_stop_saying_that_it_is_ready() {
    sweep_each(
        &server("--api cuda --only cuStreamSynchronize --faults device_lost --modes once"),
        [
            ("cuda", "poisoned"),
            ("cuda turn-unready", "reported"),
            ("cuda exit-1", "reported"),
            ("cuda exit-0", "crashed"),
        ],
    );
}

#[test]
fn a_crashed_worker_that_was_replaced_is_marked() {
    let [replaced, sound] = sweep_each(
        &server(REQUEST),
        [("workers", "recovered"), ("", "reported")],
    );
    assert!(has_mark(only_trial(&replaced), "replaced_worker"));
    assert!(!has_mark(only_trial(&sound), "replaced_worker"));
}

#[test]
fn a_reply_whose_error_is_false_has_not_failed() {
    sweep_each(&server(REQUEST), [("error-flag", "reported")]);
}

#[test]
fn expect_is_searched_in_the_reply() {
    sweep_each(
        &server(&format!("{REQUEST} --expect out_of_memory=E_POOL")),
        [("own-codes", "reported"), ("", "misreported")],
    );
}

#[test]
fn a_server_that_ends_with_no_fault_is_refused_with_its_end() {
    let server = "python3 -c 'import http.server as h, os, sys
class Handler(h.BaseHTTPRequestHandler):
    def do_GET(self): self.send_response(200); self.end_headers()
    def do_POST(self): print(\"last words\", flush=True); os._exit(7)
h.HTTPServer((\"127.0.0.1\", int(sys.argv[1])), Handler).serve_forever()' {port}";
    Workdir::new()
        .sh(&format!("faultsweep {READY} {PROBE} -- {server}"))
        .exits(3)
        .says("The server itself ended (exit 7)")
        .says("last words");
}
