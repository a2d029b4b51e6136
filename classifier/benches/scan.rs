//! `scan` beside ripgrep, on one thread, with the same needles and the same 200 MB file.

#[path = "../src/scan/needles.rs"]
mod needles;

use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use faultsweep_classifier::{Class, classify, scan, scan_text};

const LOG_BYTES: u64 = 200_000_000;

/// `#` stands for a number that changes.
const ROUTINE: &[&str] = &[
    "slot update_slots: id  0 | task # | prompt processing progress, n_past = #, n_tokens = 512",
    "llama_kv_cache: size = #.00 MiB (4096 cells, 32 layers), K (f16): #.00 MiB",
    "time=2031-03-04T10:11:12.#Z level=INFO source=sched.go:# msg=\"loaded runners\" count=1",
    "[GIN] 2031/03/04 - 10:11:12 | 200 | #.5ms | 127.0.0.1 | POST \"/api/generate\"",
    "load_tensors: layer # assigned to device Vulkan0, is_swa = 0",
    "INFO [metrics.py:#] Avg generation throughput: #.4 tokens/s, Running: 3 reqs, GPU KV cache usage: 41.0%",
    "ggml_gallocr_reserve_n: reallocating Vulkan0 buffer from size #.00 MiB to #.50 MiB",
    "memory pool: # MiB in use, # allocations, peak # MiB",
];

/// These hold a needle, so they are read word by word, and show no failure.
const ALARMING: &[&str] = &[
    "WARNING: failed to allocate #.00 MiB of pinned memory: out of memory",
    "init: skipping kernel_mul_mv_bf16_# (not supported)",
    "health check #: 0 errors, timeout = 600 s",
];

/// Writes a log in which one line in `period` is alarming, and only the last is a failure.
fn write_log(path: &Path, period: u64) -> std::io::Result<()> {
    let mut log = BufWriter::new(File::create(path)?);
    let (mut size, mut state) = (0, 1u64);
    while size < LOG_BYTES {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        let lines = if (state >> 20).is_multiple_of(period) {
            ALARMING
        } else {
            ROUTINE
        };
        let number = (state >> 50).to_string();
        let line = lines[(state >> 40) as usize % lines.len()].replace('#', &number);
        writeln!(log, "{line}")?;
        size += line.len() as u64 + 1;
    }
    writeln!(log, "vk::Queue::submit: ErrorDeviceLost")?;
    // Otherwise the kernel would write the file out while the first case is timed.
    log.into_inner()?.sync_all()
}

fn beside_ripgrep(criterion: &mut Criterion, name: &str, period: u64) {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let (log, patterns) = (folder.path().join("log"), folder.path().join("needles"));
    write_log(&log, period).expect("room for the log");
    std::fs::write(&patterns, needles::NEEDLES.join("\n")).expect("room for the needles");

    let mut group = criterion.benchmark_group(name);
    group
        .throughput(Throughput::BytesDecimal(LOG_BYTES))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10);
    group.bench_function("scan", |bencher| {
        bencher.iter(|| {
            let found = File::open(&log).and_then(scan).expect("a readable log");
            assert_eq!(found.class(), Class::DeviceLost);
        });
    });
    group.bench_function("ripgrep", |bencher| {
        let mut ripgrep = Command::new("rg");
        ripgrep
            .args(["--no-config", "-j1", "-ciF", "-f"])
            .args([&patterns, &log]);
        bencher.iter(|| assert!(ripgrep.output().expect("rg on the PATH").status.success()));
    });
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    beside_ripgrep(&mut criterion, "log", 100);
    beside_ripgrep(&mut criterion, "noisy_log", 10);
    criterion.bench_function("routine_line", |b| {
        b.iter(|| scan_text(black_box(ROUTINE[0])))
    });
    criterion.bench_function("failure", |b| {
        b.iter(|| classify(black_box("vk::Queue::submit: ErrorDeviceLost")))
    });
    criterion.final_summary();
}
