//! Reads the reports that sanitizers and language runtimes print in formats of their own.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::text::{pattern, printable};
use crate::model::{Frame, Language, RuntimeReport, RuntimeReportKind, Stack};

/// A program in a loop can print reports without end, and the first are the ones that matter.
const MOST_REPORTS: usize = 50;
const MOST_FRAMES: usize = 64;
/// How far a report is taken to reach.
const MOST_LINES: usize = 400;

/// Exception types that show a mistake in the program, and no failure outside it.
const JAVA_BUGS: [&str; 14] = [
    "NullPointerException",
    "IndexOutOfBoundsException",
    "ClassCastException",
    "ArithmeticException",
    "ArrayStoreException",
    "NegativeArraySizeException",
    "ConcurrentModificationException",
    "NoSuchElementException",
    "NoSuchMethodError",
    "NoSuchFieldError",
    "NoClassDefFoundError",
    "UnsatisfiedLinkError",
    "StackOverflowError",
    "AssertionError",
];
const JAVASCRIPT_BUGS: [&str; 5] = [
    "TypeError",
    "ReferenceError",
    "RangeError",
    "SyntaxError",
    "AssertionError",
];

/// Reads the report that begins at the first of these lines.
type Reader = fn(&Captures, &[&str]) -> Option<RuntimeReport>;

/// The first line of each kind of report, and what reads it.
static FORMATS: LazyLock<[(Regex, Reader); 7]> = LazyLock::new(|| {
    [
        (
            pattern(r"(?:ERROR|WARNING): ((\w+)Sanitizer: [\w-]+(?: race| leaks?)?).*"),
            sanitizer,
        ),
        (
            pattern(r"\S+:\d+(?::\d+)?: runtime error: .*"),
            undefined_behaviour,
        ),
        (
            pattern(r#"Exception in thread "[^"]*" (([\w.$]+).*)"#),
            java,
        ),
        (
            pattern(r"^((\w*(?:Error|Exception))(?: \[\w+\])?: .*)"),
            javascript,
        ),
        (
            pattern(r"thread '.*'.* panicked at (.*?):(\d+):\d+:?"),
            rust,
        ),
        (pattern(r"^(?:panic|fatal error): .*|^SIG[A-Z]+: .*"), go),
        (pattern(r"^WARNING: DATA RACE$"), go_race),
    ]
});

/// The reports in `text`, in order.
pub(super) fn parse(text: &str) -> Vec<RuntimeReport> {
    // One pass over the text is enough for the many runs that have none.
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"Sanitizer: |: runtime error: |Exception in thread |\nNode\.js v| panicked at |\ngoroutine |WARNING: DATA RACE",
        )
    });
    if !SIGNS.is_match(text) {
        return Vec::new();
    }
    let text = printable(text);
    let lines: Vec<_> = text.lines().collect();
    let report_at = |at: usize| {
        let rest = &lines[at..lines.len().min(at + MOST_LINES)];
        FORMATS
            .iter()
            .find_map(|(start, read)| read(&start.captures(lines[at])?, rest))
    };
    (0..lines.len())
        .filter_map(report_at)
        .take(MOST_REPORTS)
        .collect()
}

/// The first run of lines that match `line`, whose groups are `symbol`, `file`, `line` and `module`.
fn frames(lines: &[&str], line: &Regex, default_module: &str) -> Stack {
    let found = lines
        .iter()
        .map(|text| line.captures(text))
        .skip_while(Option::is_none)
        .map_while(|found| found);
    let frame = |found: Captures| {
        let group = |name| found.name(name).map(|text| text.as_str().to_owned());
        Frame {
            module: group("module").unwrap_or_else(|| default_module.to_owned()),
            offset: group("offset").unwrap_or_else(|| "0x0".to_owned()),
            symbol: group("symbol"),
            file: group("file"),
            line: group("line").and_then(|line| line.parse().ok()),
            in_try: false,
        }
    };
    Vec::from_iter(found.take(MOST_FRAMES).map(frame)).into()
}

fn report(
    kind: RuntimeReportKind,
    name: &str,
    message: &str,
    frames: Stack,
) -> Option<RuntimeReport> {
    Some(RuntimeReport {
        kind,
        name: name.to_owned(),
        message: message.trim().to_owned(),
        chain: Vec::new(),
        frames,
    })
}

fn sanitizer_frames(lines: &[&str]) -> Stack {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^\s+#\d+ (?:0x[0-9a-f]+ +)?(?:in )?(?:(?<symbol>[^(<\s]+)(?:[(<].*?[)>](?: const)?)? )??",
            r"(?:(?<file>\S+?):(?<line>\d+)(?::\d+)?|<null>|[^(\s]+)? ?",
            r"(?:\((?:\S*/)?(?<module>[^/\s]+)\+(?<offset>0x[0-9a-f]+)\))?(?: \(BuildId: \w+\))?$|^\s+#\d+ ",
        ))
    });
    frames(lines, &FRAME, "program")
}

fn sanitizer(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    static LEAKED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:Direct|Indirect) leak of (\d+) byte"));
    let kind = match &start[2] {
        "Leak" => {
            let leaks = lines
                .iter()
                .filter_map(|line| LEAKED.captures(line)?[1].parse().ok());
            RuntimeReportKind::HostLeak(leaks.fold(0, u64::saturating_add))
        }
        // This is how it warns that it returns null, as it was told to.
        _ if start[1].ends_with(": failed") => return None,
        _ => RuntimeReportKind::Sanitizer,
    };
    let summary = lines.iter().find_map(|line| line.strip_prefix("SUMMARY: "));
    report(
        kind,
        &start[1],
        summary.unwrap_or(&start[0]),
        sanitizer_frames(lines),
    )
}

fn undefined_behaviour(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    // Go's panics say "runtime error" too.
    if lines[0].contains("panic") || start[0].contains(".go:") {
        return None;
    }
    let own = lines[1..]
        .iter()
        .take_while(|line| !line.contains(": runtime error: "))
        .count();
    report(
        RuntimeReportKind::Sanitizer,
        "UndefinedBehaviorSanitizer",
        &start[0],
        sanitizer_frames(&lines[..=own]),
    )
}

fn java(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s+at (?:(?<module>[\w.]+)/)?(?<symbol>\S+)\((?:(?<file>[^:)]+):(?<line>\d+)|[^)]*)\)",
        )
    });
    let own = lines[1..]
        .iter()
        .take_while(|line| !line.contains("Exception in thread "));
    let chain: Vec<_> = own
        .filter_map(|line| Some(line.strip_prefix("Caused by: ")?.to_owned()))
        .collect();
    // A wrapper such as `ExecutionException` only carries the exception that matters.
    let types = || {
        chain
            .iter()
            .map(String::as_str)
            .chain([&start[1]])
            .filter_map(|line| line.split(':').next())
    };
    let bug = types().find(|name| JAVA_BUGS.iter().any(|bug| name.ends_with(bug)));
    let kind = RuntimeReportKind::Exception {
        language: Language::Java,
        is_bug: bug.is_some(),
    };
    let origin = bug.and_then(|bug| {
        lines.iter().position(|line| {
            line.strip_prefix("Caused by: ")
                .is_some_and(|cause| cause.starts_with(bug))
        })
    });
    let found = report(
        kind,
        bug.unwrap_or(&start[2]),
        &start[1],
        frames(&lines[origin.unwrap_or(0)..], &FRAME, "java"),
    )?;
    Some(RuntimeReport { chain, ..found })
}

fn javascript(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s+at (?:(?:async |new )?(?<symbol>.+?) \()?(?:file://)?(?:(?<file>.+?):(?<line>\d+):\d+|.*?)\)?(?: \{)?$",
        )
    });
    // Node.js ends its report of an uncaught error with its version. A logged error has no such line.
    let is_report = |line: &&&str| line.is_empty() || line.starts_with([' ', '}']);
    let own = || lines[1..].iter().take_while(is_report);
    lines
        .get(1 + own().count())
        .filter(|line| line.starts_with("Node.js v"))?;
    let chain = own()
        .filter_map(|line| Some(line.split_once("[cause]: ")?.1.to_owned()))
        .collect();
    let is_bug = JAVASCRIPT_BUGS.contains(&&start[2]);
    let kind = RuntimeReportKind::Exception {
        language: Language::JavaScript,
        is_bug,
    };
    Some(RuntimeReport {
        chain,
        ..report(kind, &start[2], &start[1], frames(lines, &FRAME, "node"))?
    })
}

fn rust(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    let kind = RuntimeReportKind::Panic {
        language: Language::Rust,
        exit_code: 101,
    };
    let place = Frame {
        module: "program".to_owned(),
        offset: "0x0".to_owned(),
        symbol: None,
        file: Some(start[1].to_owned()),
        line: start[2].parse().ok(),
        in_try: false,
    };
    report(
        kind,
        "panic",
        lines.get(1).unwrap_or(&lines[0]),
        vec![place].into(),
    )
}

/// Go prints each frame on two lines: the function, and then its file.
fn go_frames(lines: &[&str]) -> Stack {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s*(?<symbol>\S+)\(.*\)\s+(?<file>\S+):(?<line>\d+)"));
    let first = lines
        .windows(2)
        .position(|pair| FRAME.is_match(&pair.concat()))
        .unwrap_or(0);
    let pairs: Vec<_> = lines[first..].chunks(2).map(<[&str]>::concat).collect();
    frames(
        &Vec::from_iter(pairs.iter().map(String::as_str)),
        &FRAME,
        "go",
    )
}

fn go(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    static GOROUTINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^goroutine \d+ .*\[.*\]:"));
    let stack = lines.iter().position(|line| GOROUTINE.is_match(line))?;
    let kind = RuntimeReportKind::Panic {
        language: Language::Go,
        exit_code: 2,
    };
    report(kind, "panic", &start[0], go_frames(&lines[stack..]))
}

fn go_race(start: &Captures, lines: &[&str]) -> Option<RuntimeReport> {
    report(
        RuntimeReportKind::Sanitizer,
        "Go's race detector: data race",
        &start[0],
        go_frames(lines),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name of the only report in `text`, and the first of the program's frames.
    fn read(text: &str) -> (String, String) {
        let reports = parse(text);
        assert_eq!(reports.len(), 1, "{reports:?}");
        let frame = reports[0].frames.iter().find(|frame| frame.is_own());
        (
            reports[0].name.clone(),
            frame.map(Frame::describe).unwrap_or_default(),
        )
    }

    #[test]
    fn each_format_gives_its_name_and_place() {
        for (text, name, place) in [
            (
                "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60\nREAD of size 4\n    \
                 #0 0x7f12 in memcpy (/lib/libasan.so.8+0x48060)\n    #1 0x55d0 in Model::load(int, char const*) /src/model.cpp:12:3\n",
                "AddressSanitizer: heap-use-after-free",
                "Model::load at /src/model.cpp:12",
            ),
            (
                "WARNING: ThreadSanitizer: data race (pid=9)\n  Write of size 8:\n    #0 main /src/job.c:21 (job+0x12f4)\n",
                "ThreadSanitizer: data race",
                "main at /src/job.c:21",
            ),
            (
                "job.c:7:30: runtime error: signed integer overflow\n    #0 0x55 in main /src/job.c:7\n",
                "UndefinedBehaviorSanitizer",
                "main at /src/job.c:7",
            ),
            (
                "Exception in thread \"main\" java.util.concurrent.ExecutionException: x\n\tat java.base/java.util.Task.get(Task.java:1)\n\
                 Caused by: java.lang.NullPointerException\n\tat Job.infer(Job.java:6)\n",
                "java.lang.NullPointerException",
                "Job.infer at Job.java:6",
            ),
            (
                "/app/job.js:3\n  x.y\n    ^\n\nTypeError: Cannot read properties of null\n    at infer (/app/job.js:3:5)\n\nNode.js v20.1.0\n",
                "TypeError",
                "infer at /app/job.js:3",
            ),
            (
                "panic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.infer(...)\n\t/app/main.go:9 +0x1d\n",
                "panic",
                "main.infer at /app/main.go:9",
            ),
        ] {
            assert_eq!(read(text), (name.to_owned(), place.to_owned()));
        }
    }

    #[test]
    fn an_error_that_was_only_logged_is_no_report() {
        for text in [
            "TypeError: bad input\n    at parse (/app/job.js:3:5)\nfalling back\nNode.js v20.1.0\n",
            "==7==WARNING: AddressSanitizer: failed to allocate 0x1000 bytes\n",
            "java.lang.NullPointerException\n\tat Job.infer(Job.java:6)\n",
        ] {
            assert!(parse(text).is_empty(), "{text}");
        }
    }
}
