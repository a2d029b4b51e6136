//! The hooks on back ends' tables see what hooks on exports miss, and nothing twice.

use super::*;
use crate::common::{Report, Workdir, tally};

/// The function and the hits of each site, in order.
fn sites(report: &Report) -> Vec<String> {
    let sites = report.0["sites"].as_array().unwrap().iter();
    let describe = |site: &serde_json::Value| {
        format!("{} {}", site["function"].as_str().unwrap(), site["hits"])
    };
    let mut sites = Vec::from_iter(sites.map(describe));
    sites.sort();
    sites
}

fn gaps(report: &Report) -> Vec<&str> {
    let gaps = report.0["gaps"].as_array().unwrap().iter();
    let unknown = gaps.filter(|gap| gap["kind"] == "unknown_interface");
    unknown.map(|gap| gap["detail"].as_str().unwrap()).collect()
}

const SWEEP: &str = "faultsweep --api ggml --faults out_of_memory --modes once";

#[test]
fn every_build_of_every_layout_shows_the_same_sites() {
    let allocations = ["ggml_backend_buft_alloc_buffer 1"; 6];
    let expected = [&allocations[..], &["ggml_backend_graph_compute_async 1"; 2]].concat();
    let older =
        ["-DLAYOUT=1", "-DLAYOUT=2"].map(|layout| engine_with(Build::Private, &[layout], &[]));
    for engine in BUILDS.map(engine).into_iter().chain(older) {
        let workdir = Workdir::new();
        workdir.sh(&format!("{SWEEP} -- {engine}")).exits(0);
        let report = workdir.report();
        assert_eq!(sites(&report), expected, "{engine}");
        assert_eq!(
            (tally(report.trials()), gaps(&report)),
            ("8 reported".to_owned(), vec![])
        );
    }
}

/// A second request fits only if each way of freeing has released the first one's charges.
#[test]
fn every_build_obeys_a_limit_to_the_byte() {
    for build in BUILDS {
        for way in ["context", "meta", "batched"] {
            let (workdir, engine) = (Workdir::new().env("TEST", way), engine(build));
            let run = |limit| workdir.sh(&format!("faultsweep run --limit {limit} -- {engine}"));
            assert_eq!(run(2100).exits(0).stdout, RIGHT, "{build:?} {way}");
            run(2099)
                .exits(1)
                .says("needs 100 bytes, but pool ggml holds 2000 of 2099");
        }
    }
}

#[test]
fn a_meta_buffer_is_no_site_and_its_parts_are() {
    let workdir = Workdir::new().env("TEST", "meta");
    workdir
        .sh(&format!(
            "{SWEEP} --only '*alloc_buffer' -- {}",
            engine(Build::Shared)
        ))
        .exits(0);
    let report = workdir.report();
    assert_eq!(tally(report.trials()), "6 reported");
    assert!(
        report
            .trials()
            .iter()
            .all(|trial| trial.get("label") == "Vulkan0")
    );
}

#[test]
fn both_memory_queries_show_the_limit() {
    for build in BUILDS {
        let (workdir, engine) = (Workdir::new().env("TEST", "memory"), engine(build));
        let shown = |options| {
            workdir
                .sh(&format!("faultsweep run {options} -- {engine}"))
                .exits(0)
                .stdout
        };
        assert_eq!(shown(""), "1000000 1000000 1000000 1000000\n");
        assert_eq!(shown("--limit 5000"), "5000 5000 5000 5000\n", "{build:?}");
    }
}

#[test]
fn each_form_of_reading_can_be_dropped_and_corrupted_once() {
    for build in [Build::Shared, Build::Private] {
        for (form, function) in [
            ("queued", "ggml_backend_tensor_get_async"),
            ("read-2d", "ggml_backend_tensor_get_2d"),
            ("read-n", "ggml_backend_tensor_get"),
        ] {
            for (fault, second) in [("drop", "0"), ("corrupt:nan", "nan")] {
                let line = format!(
                    "faultsweep run --fault {function}={fault},nth=2 -- {}",
                    engine(build)
                );
                let printed = Workdir::new().env("TEST", form).sh(&line).exits(0).stdout;
                assert_eq!(
                    printed.replace("-nan", "nan"),
                    format!("result 42\nresult {second}\n"),
                    "{form}: {line}"
                );
            }
        }
    }
}

#[test]
fn a_back_end_that_knows_its_buffers_by_their_free_function_keeps_it() {
    let workdir = Workdir::new().env("DEVICE", "CUDA0");
    for build in [Build::Shared, Build::Inlined] {
        let run = |limit| {
            workdir.sh(&format!(
                "faultsweep run --limit {limit} -- {}",
                engine(build)
            ))
        };
        assert_eq!(run(2100).exits(0).stdout, RIGHT);
        run(2099).exits(1);
    }
    // In a private copy its releases cannot be seen at all. That is a gap, and no leak.
    workdir
        .sh(&format!("{SWEEP} -- {}", engine(Build::Private)))
        .exits(0);
    let report = workdir.report();
    assert_eq!(tally(report.trials()), "8 reported");
    assert!(matches!(gaps(&report)[..], [gap] if gap.contains("frees ggml's CUDA0 buffers")));
}

#[test]
fn tables_that_are_not_known_are_left_alone_and_are_a_gap() {
    for (test, flags, gap) in [
        (
            "future",
            &[][..],
            "interface version 99, and faultsweep knows 1 to 3",
        ),
        ("constant", &[], "keeps a table in read-only memory"),
        (
            "",
            &["-DLONGER_TABLE"],
            "Backend table of interface version 3 has an unknown layout",
        ),
    ] {
        let (workdir, engine) = (
            Workdir::new().env("TEST", test),
            engine_with(Build::Shared, flags, &[]),
        );
        workdir
            .sh(&format!("{SWEEP} -- {engine}"))
            .exits(0)
            .says(gap);
        let report = workdir.report();
        assert_eq!(
            tally(report.trials()),
            "8 reported",
            "the exports still show them"
        );
        assert!(
            matches!(gaps(&report)[..], [only] if only.contains(gap)),
            "{:?}",
            gaps(&report)
        );
        workdir
            .sh(&format!("faultsweep run --limit 1MiB -- {engine}"))
            .exits(0)
            .says(gap);
    }
    Workdir::new()
        .env("TEST", "future")
        .sh(&format!("{SWEEP} -- {}", engine(Build::Private)))
        .exits(3)
        .says("A gap in coverage: a ggml back end has interface version 99");
}

#[test]
fn with_no_known_tables_a_batched_allocation_is_a_site_at_its_export() {
    let (workdir, engine) = (
        Workdir::new().env("TEST", "future batched"),
        engine(Build::Shared),
    );
    workdir
        .sh(&format!("faultsweep run --limit 1999 -- {engine}"))
        .exits(1)
        .says("needs 2000 bytes");
}
