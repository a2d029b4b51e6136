//! Charges and points in linked code, and `Sweep` in ordinary tests.
//!
//! This is a program of its own, because points and injection belong to the whole process.

// A user's crate may forbid it, and `point!` must still compile there.
#![forbid(unsafe_code)]

#[path = "it/common/mod.rs"]
mod common;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use common::{Workdir, set};
use faultsweep::reference::{Backend, Failure, Flaw};
use faultsweep::{
    Class, Fault, Hits, Mode, Pool, Refusal, Report, Status, Sweep, Verdict, classify, point,
};

fn decode(flaws: &[Flaw]) -> Result<Vec<u32>, Failure> {
    Backend::load(flaws)?.decode("hello")
}

/// `src/reference.rs:LINE` for the one line that holds `code`.
fn line_of(code: &str) -> String {
    let lines = include_str!("../src/reference.rs").lines().zip(1..);
    let found: Vec<_> = lines.filter(|(line, _)| line.contains(code)).collect();
    assert_eq!(found.len(), 1, "{code}");
    format!("src/reference.rs:{}", found[0].1)
}

/// Each different `VERDICT FILE:LINE` among the findings.
fn findings(report: &Report) -> BTreeSet<String> {
    let place = |(file, line)| format!("{file}:{line}");
    report
        .findings()
        .map(|(trial, site)| format!("{} {}", trial.verdict, site.location().map(place).unwrap()))
        .collect()
}

fn verdicts(report: &Report) -> Vec<Verdict> {
    report.summary.keys().copied().collect()
}

#[test]
fn the_reference_back_end_passes_and_unreached_points_are_listed() {
    let report = Sweep::new().run(|| decode(&[]));
    let labels: BTreeSet<_> = report
        .sites
        .iter()
        .filter_map(|site| site.label.clone())
        .collect();
    assert_eq!(
        labels,
        set([
            "host weight",
            "staging buffer",
            "transient arena",
            "upload",
            "graph_compute"
        ])
    );
    assert_eq!(verdicts(&report), [Verdict::Reported, Verdict::Recovered]);
    let listed = |name: &str| {
        report
            .unreached_points
            .iter()
            .any(|point| point.starts_with(&format!("point:{name} at ")))
    };
    assert!(
        listed("never_called") && !listed("upload"),
        "{:?}",
        report.unreached_points
    );
}

#[expect(dead_code, reason = "its point must be listed all the same")]
fn never_called() -> Result<(), Fault> {
    point!("never_called")
}

#[test]
fn each_mutation_is_caught_at_its_file_and_line() {
    for (flaw, verdict, code) in [
        (Flaw::DropToken, "misreported", ".charge(tokens *"),
        (Flaw::IgnoreStatus, "swallowed", "point!(\"graph_compute\")"),
        (Flaw::ForgetRelease, "leaked", "point!(\"upload\")"),
        (Flaw::Unwrap, "crashed", "\"host weight\")"),
    ] {
        let report = Sweep::new()
            .faults([Class::OutOfMemory])
            .report(|| decode(&[flaw]))
            .unwrap();
        assert_eq!(
            findings(&report),
            [format!("{verdict} {}", line_of(code))].into(),
            "{flaw:?}"
        );
        if flaw == Flaw::ForgetRelease {
            assert!(report.to_string().contains(&format!(
                "16384 bytes from charge:staging buffer at {}",
                line_of(".tally(")
            )));
        }
    }
}

#[test]
#[should_panic(
    expected = "misreported: the caller is not told the cause when charge:transient arena"
)]
fn a_finding_fails_the_test() {
    Sweep::new().run(|| decode(&[Flaw::DropToken]));
}

#[test]
#[should_panic(expected = "no run reached point:never_called")]
fn an_unreached_point_fails_the_test_on_request() {
    Sweep::new()
        .only("host weight")
        .require_all_points()
        .run(|| decode(&[]));
}

#[test]
fn a_point_on_an_error_path_counts_as_reached() {
    let report = Sweep::new().run(|| {
        point!("first_try")
            .or_else(|_| point!("second_try"))
            .map(|()| 1)
    });
    assert!(
        !report
            .unreached_points
            .iter()
            .any(|point| point.contains("_try"))
    );
}

#[test]
fn a_release_forgotten_with_no_fault_is_caught() {
    let pool = Pool::new("cache", 1 << 20);
    let line = line!() + 1;
    let keep = || pool.charge(100, "kept").map(std::mem::forget).map(|()| 1);
    let error = Sweep::new().report(keep).unwrap_err().to_string();
    assert!(
        error.contains(&format!(
            "100 bytes from charge:kept at tests/linked.rs:{line}"
        )),
        "{error}"
    );
    Sweep::new().allow_retained().run(keep);
}

#[test]
fn success_with_no_result_is_never_a_pass() {
    let ignore = || point!("ignored").map_or(Status::Success, |()| Status::Success);
    assert_eq!(
        verdicts(&Sweep::new().report(ignore).unwrap()),
        [Verdict::Swallowed]
    );
    assert_eq!(
        verdicts(&Sweep::new().status_only().run(ignore)),
        [Verdict::Unchecked]
    );
    let honest = || point!("passed_on").map_or_else(Status::from, |()| Status::Success);
    assert_eq!(
        verdicts(&Sweep::new().retry().run(honest)),
        [Verdict::Reported]
    );
}

#[test]
fn the_status_is_judged_and_never_the_log() {
    let report = Sweep::new().faults([Class::OutOfMemory]).report(|| {
        point!("logged")
            .inspect_err(|fault| eprintln!("{fault}"))
            .map(|()| 1)
            .map_err(|_| Status::Failed)
    });
    assert_eq!(verdicts(&report.unwrap()), [Verdict::Misreported]);
}

#[test]
fn an_abort_an_exit_and_a_hang_are_verdicts() {
    let sweep = Sweep::new()
        .faults([Class::Failed])
        .timeout(Duration::from_secs(3));
    let after_a_fault = |react: fn()| {
        verdicts(
            &sweep
                .report(|| Ok::<_, Status>(point!("risky").map_err(|_| react()).is_ok()))
                .unwrap(),
        )
    };
    assert_eq!(after_a_fault(|| std::process::abort()), [Verdict::Crashed]);
    assert_eq!(
        after_a_fault(|| std::process::exit(0)),
        [Verdict::Swallowed]
    );
    assert_eq!(
        after_a_fault(|| std::process::exit(1)),
        [Verdict::Misreported]
    );
    assert_eq!(
        after_a_fault(|| std::thread::sleep(Duration::MAX)),
        [Verdict::Hung]
    );
}

#[test]
fn retry_finds_a_back_end_that_a_fault_has_poisoned() {
    let backend = Backend::load(&[]).unwrap();
    Sweep::new().retry().run(|| backend.decode("hello"));

    let cache = Mutex::new(None);
    let cached = || {
        cache
            .lock()
            .unwrap()
            .get_or_insert_with(|| backend.decode("hello"))
            .clone()
    };
    let report = Sweep::new()
        .retry()
        .only("transient*")
        .report(cached)
        .unwrap();
    assert_eq!(verdicts(&report), [Verdict::Poisoned]);

    let mut broken = false;
    let exits_next_time = || {
        if broken {
            std::process::exit(0);
        }
        backend.decode("hello").inspect_err(|_| broken = true)
    };
    let report = Sweep::new()
        .retry()
        .only("transient*")
        .report(exits_next_time)
        .unwrap();
    assert_eq!(verdicts(&report), [Verdict::Poisoned]);
}

#[test]
fn a_closure_that_tests_nothing_says_why() {
    let why = |report: Result<Report, _>| {
        format!(
            "{}",
            report.map(drop).unwrap_err() as faultsweep::SweepError
        )
    };
    assert!(why(Sweep::new().report(|| Status::Success)).contains("no call seen"));
    assert!(why(Sweep::new().report(|| Status::Failed)).contains("returns Failed with no fault"));
    assert!(
        why(Sweep::new().report(|| point!("pid").map(|()| std::process::id())))
            .contains("disagree")
    );
    assert!(
        why(Sweep::new().only("uplaod").report(|| decode(&[])))
            .contains("labels are: graph_compute")
    );
}

#[test]
fn every_hit_and_mode_can_be_asked_for() {
    let pool = Pool::new("loop", 1 << 20);
    let three = || {
        (1..4)
            .map(|size| pool.charge(size, "step").map(|charge| charge.bytes()))
            .sum::<Result<u64, Refusal>>()
    };
    let hits = |sweep: Sweep| {
        sweep
            .run(three)
            .trials
            .iter()
            .map(|trial| (trial.hit, trial.mode))
            .collect::<Vec<_>>()
    };
    assert_eq!(hits(Sweep::new()), [(1, Mode::Once), (3, Mode::Once)]);
    assert_eq!(hits(Sweep::new().hits(Hits::All).jobs(2)).len(), 3);
    assert_eq!(
        hits(Sweep::new().hits(Hits::Last).modes([Mode::Repeat])),
        [(3, Mode::Repeat)]
    );
}

#[test]
fn threads_are_covered() {
    let report = Sweep::new().report(|| {
        let workers =
            [&[][..], &[Flaw::DropToken]].map(|flaws| std::thread::spawn(move || decode(flaws)));
        workers
            .map(|worker| worker.join().unwrap())
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
    });
    // Both threads have one stack, and either may come first, so both hits are tried.
    assert!(
        findings(&report.unwrap())
            .iter()
            .all(|finding| finding.starts_with("misreported"))
    );
    let in_a_thread = || {
        std::thread::spawn(|| decode(&[Flaw::IgnoreStatus]))
            .join()
            .unwrap()
    };
    assert_eq!(
        findings(&Sweep::new().report(in_a_thread).unwrap()).len(),
        1
    );
}

async fn in_tasks(flaws: &'static [Flaw]) -> Result<Vec<Vec<u32>>, Failure> {
    let task = move || async move {
        tokio::task::yield_now().await;
        tokio::spawn(async move { decode(flaws) }).await.unwrap()
    };
    let mut results = Vec::new();
    for task in [(); 4].map(|()| tokio::spawn(task())) {
        results.push(task.await.unwrap());
    }
    results.into_iter().collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tokio_tasks_are_covered_however_they_are_scheduled() {
    let sweep = Sweep::new().faults([Class::OutOfMemory]);
    let report = sweep.run_async(async || in_tasks(&[]).await).await;
    assert_eq!(
        report
            .sites
            .iter()
            .map(|site| site.hits)
            .collect::<Vec<_>>(),
        [4; 5]
    );
    // A persistent fault refuses every later charge. From any site it could reach the flawed arena
    // of another task, if that task happened to be half way.
    let report = sweep
        .modes([Mode::Once, Mode::Repeat])
        .report_async(async || in_tasks(&[Flaw::DropToken]).await)
        .await
        .unwrap();
    assert_eq!(
        findings(&report),
        [format!("misreported {}", line_of(".charge(tokens *"))].into()
    );
}

#[test]
fn a_refusal_and_a_fault_classify_as_their_status() {
    let pool = Pool::new("hrx", 10);
    for label in [
        "transient arena",
        "host staging buffer",
        "host weight",
        "device lost",
    ] {
        let refusal = pool.charge(11, label).unwrap_err().to_string();
        assert_eq!(
            classify(&refusal).status(),
            Status::AllocFailed,
            "{refusal}"
        );
    }
    let refusal = pool
        .charge(11, "transient arena")
        .unwrap_err()
        .to_string()
        .replace("POOL_EXHAUSTED", "");
    assert_eq!(classify(&refusal).status(), Status::Failed, "{refusal}");

    for class in [
        Class::OutOfMemory,
        Class::DeviceLost,
        Class::Unavailable,
        Class::Unsupported,
        Class::InvalidArgument,
        Class::Failed,
    ] {
        let rules = faultsweep::inject(&format!(
            "point:out of memory\\, really={class};charge:no such label=out_of_memory"
        ))
        .unwrap();
        assert_eq!(
            classify(&point!("out of memory, really").unwrap_err().to_string()).class(),
            class
        );
        assert_eq!(rules.unfired(), ["charge:no such label=out_of_memory"]);
    }
}

#[test]
fn the_command_sweeps_linked_code_to_the_same_lines() {
    let workdir = Workdir::new();
    workdir
        .sh("faultsweep demo")
        .exits(0)
        .says("result  a Rust panic\n    printed the weights always fit");
    let report = workdir.report();
    let findings = report
        .trials()
        .into_iter()
        .filter(|trial| trial.is_finding());
    let found = findings.map(|trial| {
        format!(
            "{} {}:{}",
            trial.verdict(),
            trial.get("file"),
            trial.site["line"]
        )
    });
    let planted = [
        ("misreported", ".charge(tokens *"),
        ("swallowed", "point!(\"graph_compute\")"),
        ("leaked", "point!(\"upload\")"),
        ("crashed", "\"host weight\")"),
    ];
    assert_eq!(
        found.collect::<BTreeSet<_>>(),
        planted
            .map(|(verdict, code)| format!("{verdict} {}", line_of(code)))
            .into()
    );
}

/// The subject of the two tests below.
#[test]
fn decodes_when_asked_to() {
    if std::env::var_os("LET_RULES_IN").is_some() {
        faultsweep::enable_injection().unwrap();
    }
    assert_eq!(decode(&[]).unwrap().len(), 5);
}

fn test_run() -> String {
    format!(
        "{} --exact decodes_when_asked_to",
        std::env::current_exe().unwrap().display()
    )
}

#[test]
fn rules_are_obeyed_only_after_injection_is_enabled() {
    let rules = "FAULTSWEEP_RULES='charge:host*=out_of_memory'";
    Workdir::new()
        .sh(&format!("{rules} {}", test_run()))
        .exits(0);
    Workdir::new()
        .sh(&format!("faultsweep --exit-only -- {}", test_run()))
        .exits(3)
        .says("enable_injection");
    Workdir::new()
        .sh(&format!("LET_RULES_IN=1 {rules} {}", test_run()))
        .exits(101)
        .says("POOL_EXHAUSTED");
    Workdir::new()
        .sh(&format!(
            "LET_RULES_IN=1 FAULTSWEEP_RULES=nonsense {}",
            test_run()
        ))
        .exits(101)
        .says("TARGET=FAULT");
}

#[test]
fn a_panic_that_the_test_runner_catches_is_an_ordinary_failure() {
    let workdir = Workdir::new().env("LET_RULES_IN", "1");
    workdir
        .sh(&format!(
            "faultsweep --api linked --exit-only --only 'host*,staging*' --modes once -- {}",
            test_run()
        ))
        .exits(0);
    assert_eq!(
        common::tally(workdir.report().trials()),
        "1 reported, 1 unchecked"
    );
}
