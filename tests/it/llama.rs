//! What a sweep must find in stock llama.cpp b9222. The test script runs these where it has micromamba.

use std::collections::BTreeSet;

use crate::common::engines::{llama, long, short, tiny_model};
use crate::common::fixtures::compile;
use crate::common::{Report, Trial, Workdir, tally};

const ALLOCATE: &str = "ggml_backend_buft_alloc_buffer";
const COMPUTE: &str = "ggml_backend_graph_compute_async";
const OOM: &str = "out_of_memory";

/// `job`, made to print all its output however busy the machine is.
pub fn to_the_last_line(job: &str) -> String {
    let library = compile(
        "preload/finish_threads.c",
        "libfinish_threads.so",
        &["-shared", "-fPIC"],
    );
    format!("LD_PRELOAD='{library}' {job}")
}

/// A working directory and the short job on lavapipe, with its shaders compiled so that a time limit can be short.
fn on_vulkan() -> (Workdir, String) {
    let (workdir, job) = (Workdir::with_lavapipe(), short() + " -ngl 99");
    workdir
        .sh(&to_the_last_line(&job))
        .exits(0)
        .says("hello pe we hi hi va je bu ai");
    (workdir, job)
}

fn signals(trials: Vec<Trial>) -> BTreeSet<i64> {
    trials
        .iter()
        .filter_map(|trial| trial.json["signal"].as_i64())
        .collect()
}

fn site_ids(report: &Report) -> Vec<&str> {
    report.0["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|site| site["id"].as_str().unwrap())
        .collect()
}

#[test]
#[ignore = "needs micromamba"]
fn vulkan_out_of_memory_at_every_site() {
    let (workdir, job) = on_vulkan();
    workdir
        .sh(&format!(
            "faultsweep --api vulkan --faults {OOM} --hits first --jobs 2 --timeout 15 -- {job}"
        ))
        .exits(1);
    let report = workdir.report();
    let at = |function, mode| report.select(function, OOM, mode);
    assert_eq!(tally(at("vkAllocateMemory", "once")), "7 recovered");
    assert_eq!(
        tally(at("vkAllocateMemory", "persistent")),
        "3 crashed, 4 reported"
    );
    assert_eq!(signals(at("vkAllocateMemory", "persistent")), [6].into());
    let mut in_compute = at("vkQueueSubmit", "once");
    in_compute.retain(|trial| !trial.is_under("llama_kv_cache::llama_kv_cache"));
    assert_eq!(
        (tally(in_compute.clone()), signals(in_compute)),
        ("8 crashed".to_owned(), [6].into())
    );
    assert_eq!(signals(at("vkCreateComputePipelines", "once")), [11].into());
    assert_eq!(tally(at("vkCreateComputePipelines", "repeat")), "1 hung");
    for function in ["vkMapMemory", "vkBindBufferMemory"] {
        assert_eq!(
            tally(at(function, "once")),
            "2 crashed, 2 leaked, 3 reported",
            "{function}"
        );
    }

    // Further modes add trials to the causes that `once` shows, and a hang.
    let causes = report.0["causes"].as_array().unwrap();
    assert!(causes.len() <= 14, "{causes:#?}");
    let crashed = report
        .trials()
        .into_iter()
        .filter(|trial| trial.verdict() == "crashed");
    for trial in crashed {
        assert!(trial.json["crash_frames"][0].is_object(), "{trial:?}");
    }
    let first_crash = causes
        .iter()
        .find(|cause| cause["verdict"] == "crashed")
        .unwrap();
    assert_eq!(
        first_crash["location"]["symbol"],
        "ggml_backend_vk_graph_compute"
    );
    let explained = workdir
        .sh(&format!("faultsweep explain {}", first_crash["id"]))
        .exits(0)
        .stdout;
    let line = explained
        .lines()
        .find(|line| line.starts_with("faultsweep run"));
    workdir
        .sh(line.unwrap())
        .exits(128 + libc::SIGABRT)
        .says("ErrorOutOfDeviceMemory");

    let listed = workdir
        .sh(&format!(
            "faultsweep --api vulkan --faults {OOM} --list -- {job}"
        ))
        .exits(0)
        .stdout;
    let again = listed
        .lines()
        .filter(|line| !line.starts_with(' ') && line.contains(" hit"))
        .map(|line| &line[..12]);
    assert_eq!(again.collect::<Vec<_>>(), site_ids(&report));

    let mut replayed = BTreeSet::new();
    for trial in report
        .trials()
        .into_iter()
        .filter(|trial| trial.is_finding())
    {
        if replayed.insert((trial.get("function"), trial.verdict())) {
            let replay = workdir.sh(trial.get("replay")).exits(1);
            assert!(replay.stdout.starts_with(trial.verdict()), "{replay}");
        }
    }
}

#[test]
#[ignore = "needs micromamba"]
fn vulkan_output_is_unchanged_with_no_rule_and_dropped_dispatches_are_swallowed() {
    let (workdir, job) = on_vulkan();
    assert_eq!(
        workdir
            .sh(&to_the_last_line(&format!("faultsweep run -- {job}")))
            .exits(0)
            .stdout,
        workdir.sh(&to_the_last_line(&job)).stdout
    );
    workdir.sh(&format!("faultsweep --only vkCmdDispatch --faults drop --modes repeat --hits first --jobs 2 -- {job}")).exits(1);
    assert_eq!(tally(workdir.report().trials()), "10 swallowed");
}

fn bands(workdir: &Workdir) -> Vec<(u64, u64, String)> {
    let bands = workdir.json("faultsweep.out/squeeze.json")["bands"]
        .as_array()
        .unwrap()
        .clone();
    let band = |band: &serde_json::Value| {
        Some((
            band["from"].as_u64()?,
            band["to"].as_u64()?,
            band["verdict"].as_str()?.to_owned(),
        ))
    };
    bands.iter().map(|json| band(json).unwrap()).collect()
}

#[test]
#[ignore = "needs micromamba"]
fn vulkan_squeeze_finds_a_crashing_band_above_limits_that_work() {
    let (workdir, job) = on_vulkan();
    workdir
        .sh(&format!(
            "faultsweep squeeze --api vulkan --jobs 2 -- {job}"
        ))
        .exits(1);
    let bands = bands(&workdir);
    let verdicts: Vec<_> = bands.iter().map(|band| band.2.as_str()).collect();
    assert!(
        verdicts.ends_with(&["recovered", "crashed", "recovered"]),
        "{bands:?}"
    );
}

#[test]
#[ignore = "needs micromamba"]
fn a_known_file_and_shards_gate_the_vulkan_sweep() {
    let (workdir, job) = on_vulkan();
    let sweep = |options: &str| {
        workdir.sh(&format!(
            "faultsweep --api vulkan --only 'vk*Memory' --jobs 2 {options} -- {job}"
        ))
    };
    sweep("--out whole").exits(1);
    workdir
        .sh("faultsweep known --out whole known.toml")
        .exits(0);
    for shard in 0..3 {
        sweep(&format!(
            "--known known.toml --shard {shard}/3 --out s{shard}"
        ))
        .exits(0);
    }
    workdir
        .sh("faultsweep merge s0 s1 s2 --known known.toml")
        .exits(0);
    let verdicts = |report: Report| {
        report
            .trials()
            .iter()
            .map(|trial| [trial.get("id"), trial.verdict()].join(" "))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        verdicts(workdir.report()),
        verdicts(workdir.report_in("whole"))
    );

    let known = workdir.read("known.toml");
    workdir.write("known.toml", &known[..known.rfind("[[known]]").unwrap()]);
    workdir.sh("faultsweep report --known known.toml").exits(1);
}

#[test]
#[ignore = "needs micromamba"]
fn ggml_failures_in_a_short_job_are_reported_and_nan_is_swallowed() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!("faultsweep --api ggml -- {}", short()))
        .exits(0);
    let report = workdir.report();
    assert_eq!(
        tally(report.select(ALLOCATE, OOM, "once")),
        "3 reported",
        "no empty buffer is a site"
    );
    assert_eq!(
        tally(report.select("ggml_backend_dev_buffer_from_host_ptr", OOM, "once")),
        "1 reported"
    );
    for trial in report.select(COMPUTE, OOM, "once") {
        assert!(
            trial.verdict() == "reported"
                && workdir
                    .read(format!("faultsweep.out/{}", trial.get("log")))
                    .contains("ret = -2")
        );
    }
    workdir
        .sh(&format!(
            "faultsweep --api ggml --faults corrupt:nan --modes once -- {}",
            short()
        ))
        .exits(1);
    assert_eq!(tally(workdir.report().trials()), "2 swallowed");
}

#[test]
#[ignore = "needs micromamba"]
fn ggml_timings_and_silent_faults_do_what_they_say() {
    let workdir = Workdir::new();
    let run = |rule: &str| {
        workdir.sh(&format!(
            "faultsweep run --events events --fault {rule} -- {}",
            short()
        ))
    };
    let words = |rule| run(rule).stdout.split_whitespace().count();
    assert_eq!(words("ggml_backend_graph_compute_async=failed,nth=3"), 3);
    assert_eq!(
        words("ggml_backend_graph_compute_async=failed,nth=3,after"),
        3
    );
    assert_eq!(
        words("ggml_backend_graph_compute_async=failed,nth=3,deferred"),
        4
    );
    run("ggml_backend_graph_compute_async=delay:5")
        .exits(0)
        .says("hello pe we hi hi va je bu ai");
    run("ggml_backend_tensor_get*=corrupt:stale,nth=2")
        .exits(0)
        .says("hello pe pe");
    // The CPU's own entry is nested in the hook above it, and must not count a second time.
    run("ggml_graph_compute=failed")
        .exits(0)
        .says("never fired");
    assert_eq!(workdir.read("events").matches(COMPUTE).count(), 8);

    workdir.sh(&format!("faultsweep --only {COMPUTE} --faults drop,hang --modes once --hits first --timeout 5 -- {}", short())).exits(1);
    assert_eq!(tally(workdir.report().trials()), "1 hung, 1 swallowed");
}

#[test]
#[ignore = "needs micromamba"]
fn ggml_long_job_swallows_the_cache_shift_and_crashes_on_reallocation() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep --api ggml --faults {OOM} --jobs 2 -- {}",
            long()
        ))
        .exits(1);
    let report = workdir.report();
    let findings: Vec<_> = report
        .trials()
        .into_iter()
        .filter(|trial| trial.is_finding())
        .collect();
    assert!(
        findings
            .iter()
            .all(|trial| trial.is_under("llama_kv_cache::update"))
    );
    let story = |trial: &Trial| {
        format!(
            "{} {} {}",
            trial.verdict(),
            trial.get("mode"),
            if trial.json["hit"] == 1 {
                "first"
            } else {
                "late"
            }
        )
    };
    let stories: BTreeSet<_> = findings.iter().map(story).collect();
    assert!(
        [
            "swallowed repeat first",
            "swallowed once late",
            "crashed once first"
        ]
        .iter()
        .all(|story| stories.contains(*story)),
        "{stories:?}"
    );
    let crash = findings
        .iter()
        .find(|trial| trial.verdict() == "crashed")
        .unwrap();
    assert_eq!(
        (&crash.site["bytes"], &crash.json["signal"]),
        (&279_552.into(), &11.into())
    );

    workdir
        .sh(&format!("faultsweep run --no-realloc -- {}", long()))
        .exits(128 + 11)
        .says("needs 279552 bytes")
        .says(crash.get("site"));
}

#[test]
#[ignore = "needs micromamba"]
fn ggml_squeeze_gives_the_exact_bands() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!("faultsweep squeeze -- {}", long()))
        .exits(1);
    let expected = [
        (0, 399_763, "reported"),
        (399_764, 481_811, "crashed"),
        (481_812, 481_812, "recovered"),
    ];
    assert_eq!(
        bands(&workdir),
        expected.map(|(from, to, verdict)| (from, to, verdict.to_owned()))
    );
    let squeeze = workdir.json("faultsweep.out/squeeze.json");
    assert!(squeeze["smallest_limit"] == 481_812 && squeeze["runs"].as_u64() < Some(28));
    workdir
        .sh(&format!(
            "GGML_POOL_LIMIT_MB=481811B faultsweep run -- {}",
            long()
        ))
        .exits(128 + 11);
}

fn sweep_server(options: &str, request: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write(
        "request.json",
        format!(r#"{{"prompt":"hello","n_predict":8,"temperature":0,"seed":1{request}}}"#),
    );
    let server = format!(
        "{} -m {} --port {{port}} --no-warmup -fit off -t 1",
        llama().join("bin/llama-server").display(),
        tiny_model().display()
    );
    let ready = "curl -sf http://127.0.0.1:{port}/health";
    let probe = "curl -sS --fail-with-body http://127.0.0.1:{port}/completion -d @request.json";
    workdir.sh(&format!("faultsweep --api ggml --jobs 2 --modes once {options} --ready '{ready}' --probe '{probe}' -- {server}")).exits(1);
    workdir
}

#[test]
#[ignore = "needs micromamba"]
fn the_server_tells_its_client_compute_error_for_out_of_memory() {
    for (request, last_exit_code) in [("", 22), (r#","stream":true"#, 0)] {
        let workdir = sweep_server(&format!("--only {COMPUTE}"), request);
        let report = workdir.report();
        let in_request = |fault| {
            report
                .select(COMPUTE, fault, "once")
                .into_iter()
                .filter(|trial| trial.is_under("update_slots"))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (tally(in_request(OOM)), tally(in_request("failed"))),
            ("2 misreported".to_owned(), "2 reported".to_owned())
        );
        let last = in_request(OOM)[1];
        assert!(
            last.get("detail").contains("Compute error.")
                && last.json["exit_code"] == last_exit_code,
            "{last:?}"
        );
        let cause = &report.0["causes"][0];
        assert_eq!(
            cause["location"]["symbol"],
            "server_context_impl::update_slots"
        );
        workdir
            .sh(&format!("faultsweep explain {}", cause["id"]))
            .says("ggml -2 → llama_decode -2 → client \"Compute error.\"");
        assert!(
            workdir
                .read(format!("faultsweep.out/{}", last.get("log")))
                .contains("ret = -2"),
            "its own log has the cause"
        );
    }
}

#[test]
#[ignore = "needs micromamba"]
fn back_end_sampling_aborts_the_server() {
    let workdir = sweep_server(&format!("--only {ALLOCATE}"), r#","backend_sampling":true"#);
    let report = workdir.report();
    let aborted = |trial: &Trial| {
        trial.is_under("update_slots") && trial.verdict() == "crashed" && trial.json["signal"] == 6
    };
    assert!(report.trials().iter().any(aborted));
}
