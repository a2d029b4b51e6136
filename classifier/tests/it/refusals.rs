//! Tokens, hints and the one warning.

use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex};

use faultsweep_classifier::{Class, Level, Status, Token, classify, scan, scan_text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::IntoEnumIterator;

const REFUSALS: &[&str] = &[
    "refused: transient arena needs 4096 bytes, but pool hrx holds 1000 of 2048",
    "refused: host staging buffer of 16 MiB is larger than the limit of the pool",
    "refused: cannot allocate host weight blk.0: needs 10 MiB but only 5 MiB is left",
    "host weight refused, not enough memory under GGML_HRX_POOL_LIMIT_MB",
    "the arena's pool is exhausted: 4096 bytes would exceed the maximum",
];

#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// tracing remembers for all threads that a call had no listener, so every test here listens.
fn with_warnings<T>(work: impl FnOnce() -> T) -> (T, usize) {
    // While there is only one subscriber, tracing asks the first thread to reach a warning whether
    // it is wanted, and remembers the answer. That thread may be another test's, so keep a second.
    static SECOND: LazyLock<tracing::Dispatch> =
        LazyLock::new(|| tracing::subscriber::NoSubscriber::new().into());
    LazyLock::force(&SECOND);
    let printed = Printed::default();
    let writer = printed.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(move || writer.clone())
        .finish();
    let result = tracing::subscriber::with_default(subscriber, work);
    let text = String::from_utf8(printed.0.lock().unwrap().clone()).unwrap();
    (result, text.matches(" WARN ").count())
}

#[test]
fn a_refusal_with_its_token_is_alloc_failed_without_a_warning() {
    for refusal in REFUSALS {
        let (found, warnings) = with_warnings(|| classify(&format!("{refusal} (POOL_EXHAUSTED)")));
        assert_eq!(
            (found.status(), found.hint(), warnings),
            (Status::AllocFailed, None, 0)
        );
        let evidence = found.evidence().unwrap();
        assert_eq!(
            (evidence.level, &*evidence.text),
            (Level::Token, "POOL_EXHAUSTED")
        );
    }
}

#[test]
fn a_refusal_without_its_token_is_failed_with_one_warning() {
    for refusal in REFUSALS {
        let (found, warnings) = with_warnings(|| classify(&format!("{refusal}\n{refusal}")));
        assert_eq!(
            (found.class(), found.evidence(), warnings),
            (Class::Failed, None, 1),
            "{refusal}"
        );
        assert!(found.hint().is_some());
    }
}

#[test]
fn other_failures_earn_no_warning() {
    for text in [
        "connection refused",
        "HTTPConnectionPool(host='a'): connection refused",
        "the threadpool stopped",
        "vkAllocateMemory: VK_ERROR_UNKNOWN",
        "",
    ] {
        let (found, warnings) = with_warnings(|| classify(text));
        assert_eq!(
            (found.class(), found.hint(), warnings),
            (Class::Failed, None, 0),
            "{text}"
        );
    }
}

#[test]
fn a_log_gives_the_hint_of_its_failure_and_no_warning() {
    let log = format!("memory: 4 GiB\n{}\nCompute error.", REFUSALS[0]);
    let ((text, stream), warnings) =
        with_warnings(|| (scan_text(&log), scan(log.as_bytes()).unwrap()));
    assert_eq!(
        (text.class(), text.hint(), warnings),
        (Class::Failed, Some("pool"), 0)
    );
    assert_eq!(text, stream);
}

#[test]
fn a_longer_name_is_no_token() {
    assert_eq!(scan_text("error: DB_POOL_EXHAUSTED").class(), Class::Failed);
    assert_eq!(scan_text("POOL_EXHAUSTED_TOTAL 3").class(), Class::None);
}

fn prose() -> impl Strategy<Value = String> {
    let words = prop::sample::select(vec![
        "warning:",
        "INFO",
        "if",
        "no",
        "not",
        "falling back",
        "quota",
        "VK_ERROR_DEVICE_LOST",
        "invalid argument",
        "out of memory",
        "cudaSuccess",
        "\n",
        "\r",
        "\"",
        "é",
        "0",
        "-4",
        "ret =",
        "vkQueueSubmit failed",
        "\\",
        "\x1b[1m",
        "\0",
        "(",
        ")",
        "status",
        "error",
        "__",
        "hint:",
    ]);
    let word = prop_oneof![words.prop_map(String::from), "[ -~]{0,8}", "\\PC{0,4}"];
    prop::collection::vec(word, 0..12).prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn nothing_overrides_a_token(before in prose(), after in prose()) {
        for token in Token::iter() {
            let text = format!("{before} {token} {after}");
            let (found, warnings) = with_warnings(|| classify(&text));
            prop_assert_eq!((found.class(), warnings), (token.class(), 0));
            prop_assert_eq!(scan_text(&text), found);
        }
    }

    #[test]
    fn a_known_failure_is_never_a_success(text in prose()) {
        let (found, warnings) = with_warnings(|| classify(&text));
        prop_assert_ne!(found.class(), Class::None);
        prop_assert_ne!(found.status(), Status::Success);
        prop_assert_eq!(warnings, usize::from(found.hint().is_some()));
        faultsweep_classifier::stated_status(&text);
    }

    #[test]
    fn an_injected_fault_has_its_class_whatever_its_name(name in prose()) {
        let name = name.replace(['\n', '\r', '\\'], "");
        for class in Class::iter().filter(|&class| class != Class::None) {
            let found = scan_text(&class.injected_at(&name));
            prop_assert_eq!(found.class(), class);
            prop_assert_eq!(found.evidence().unwrap().level, Level::Code);
        }
    }
}
