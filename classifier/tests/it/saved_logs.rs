//! Logs as people save them, of any size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{self, Read};

use faultsweep_classifier::{Class, decode, scan, scan_text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LOG: &str =
    "modèle 🦙 chargé\nwarning: no BF16, falling back\nstep 2: CUDA error: out of memory\nbye\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Gives a few bytes at a time, with an interruption before each read.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
    interrupted: bool,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.interrupted = !self.interrupted;
        if self.interrupted {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let length = self.step.min(buffer.len());
        self.bytes.read(&mut buffer[..length])
    }
}

fn trickle(bytes: &[u8], step: usize) -> impl Read {
    Trickle {
        bytes,
        step,
        interrupted: false,
    }
}

#[test]
fn each_form_reads_like_the_clean_log() {
    // Long enough to be cut into pieces after the start, which is read at once.
    let log = "loading layer\n".repeat(700) + LOG;
    let marked = format!("\u{feff}{}", log.replace('\n', "\r\n"));
    let forms: [(&str, Vec<u8>); 14] = [
        ("no-break spaces", log.replace(' ', "\u{a0}").into()),
        ("CRLF and BOM", marked.clone().into()),
        ("UTF-16 LE", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&marked, u16::to_be_bytes)),
        ("UTF-16 LE without a mark", utf16(&log, u16::to_le_bytes)),
        ("UTF-16 BE without a mark", utf16(&log, u16::to_be_bytes)),
        (
            "UTF-16 appended",
            [&log.as_bytes()[..9800], &utf16(LOG, u16::to_le_bytes)].concat(),
        ),
        (
            "colours",
            log.replace("of mem", "\x1b[1;31mof\x1b(B\x1b[m mem").into(),
        ),
        (
            "a link",
            log.replace("out of", "\x1b]8;;file:///a\x1b\\out\x1b]8;;\x07 of")
                .into(),
        ),
        (
            "colours without ESC",
            log.replace("out of", "[31mout of").into(),
        ),
        (
            "colours in JSON",
            log.replace("of mem", "\\u001b[1mof\\u0020mem").into(),
        ),
        (
            "a progress bar",
            log.replace("step 2", "retrying 10%\r20%\rstep 2").into(),
        ),
        (
            "JSON escapes",
            log.replace("step 2", "{\"log\":\"skipping\\nstep\\t2")
                .into(),
        ),
        (
            "invalid UTF-8",
            [b"\xff\xc3", log.as_bytes(), b"\x80"].concat(),
        ),
    ];
    let clean = scan_text(&log);
    let evidence = clean.evidence().unwrap();
    assert_eq!(
        (clean.class(), &*evidence.text, evidence.line),
        (Class::OutOfMemory, "out of memory", 703)
    );
    for (name, bytes) in &forms {
        assert_eq!(scan_text(&decode(bytes)), clean, "{name}");
        for step in [1, 3, usize::MAX] {
            assert_eq!(
                scan(trickle(bytes, step)).unwrap(),
                clean,
                "{name}, by {step}"
            );
        }
    }
}

#[test]
fn decode_keeps_every_character() {
    assert_eq!(
        decode(&utf16(&format!("\u{feff}{LOG}"), u16::to_be_bytes)),
        LOG
    );
    assert_eq!(decode(b"\xff\xfea\0\x3d\xd8b\0c"), "a\u{fffd}b\u{fffd}");
    assert_eq!(decode(b""), "");
}

#[test]
fn a_read_error_is_passed_on() {
    struct Broken;

    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
    }

    let log = io::repeat(b'a').take(10_000).chain(Broken);
    assert_eq!(scan(log).unwrap_err().kind(), io::ErrorKind::BrokenPipe);
}

#[test]
fn a_name_is_whole_wherever_a_long_line_is_cut() {
    for padding in (0..3000).step_by(7) {
        let filler = "word ".repeat(600);
        let line = format!(
            "error {} CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES {filler}",
            &filler[..padding]
        );
        assert_eq!(
            scan_text(&line).class(),
            Class::InvalidArgument,
            "{padding}"
        );
    }
}

thread_local! {
    static TOTAL: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        TOTAL.set(TOTAL.get() + layout.size());
        // SAFETY: the caller keeps this function's contract, which is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn one_huge_line_takes_little_memory() {
    let length = if cfg!(debug_assertions) {
        8 << 20
    } else {
        100 << 20
    };
    let log = io::repeat(b'x')
        .take(length)
        .chain(&b" VK_ERROR_DEVICE_LOST"[..]);
    let before = TOTAL.get();
    assert_eq!(scan(log).unwrap().class(), Class::DeviceLost);
    assert!(TOTAL.get() - before < 1 << 20);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 100, ..Default::default() })]

    #[test]
    fn the_size_of_the_reads_changes_nothing(
        parts in prop::collection::vec((prop::sample::select(vec![
            "\n", "\r", "x", "word ", "\x1b[1m", "\\n", "failed ", "not supported ", "out of memory ",
            "warning: ", "ErrorDeviceLost ", "é",
        ]), 1..400usize), 0..40),
        step in 1..5000usize,
    ) {
        let log: String = parts.iter().map(|(part, count)| part.repeat(if part.len() > 5 { 1 } else { *count })).collect();
        prop_assert_eq!(scan(trickle(log.as_bytes(), step)).unwrap(), scan_text(&log));
    }

    #[test]
    fn any_bytes_can_be_read(bytes in prop::collection::vec(any::<u8>(), 0..2000)) {
        let log = [&b"POOL_SEALED "[..], &bytes].concat();
        prop_assert_eq!(scan(&log[..]).unwrap().class(), Class::InvalidArgument);
        let log = [&b"error "[..], &bytes].concat();
        prop_assert_ne!(scan(&log[..]).unwrap().class(), Class::OutOfMemory);
    }
}
