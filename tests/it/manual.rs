//! The manual's commands run as written, exit as it says, and print what it says that they print.

use crate::common::Workdir;
use crate::common::fixtures::root;

const MARK: &str = "--- the next block ---";

/// Ends the script at the first command that exits otherwise than the page says. The trap is not
/// inherited by functions, so a function's status counts where it is called. Of `a && b`, only
/// a failure of `b` springs it.
const PRELUDE: &str = r#"set -o pipefail
trap 'echo "exit $? from line $LINENO: $BASH_COMMAND"; exit 1' ERR
expect_exit() {
    local status=$?
    if ((status != $1)); then
        echo "exit $status, not $1, from line ${BASH_LINENO[0]}"
        exit 1
    fi
}
"#;

/// Each `sh` block of `page`, with the block of output that follows it, if any. That is `text`, or
/// `python` where the command prints a script.
fn steps(page: &str) -> Vec<(String, String)> {
    let mut steps: Vec<(String, String)> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => steps.push((script.to_owned(), String::new())),
            ("text" | "python", output) => output.clone_into(&mut steps.last_mut().unwrap().1),
            (language, _) => panic!("a block of {language} would go untested"),
        }
    }
    steps
}

/// Turns a trailing `# exits N` into a check. The left side of `&&` does not spring the trap.
fn with_exit_checks(script: &str) -> String {
    let checked = |line: &str| match line.rsplit_once("# exits ") {
        Some((command, status)) => {
            let status: u8 = status.parse().expect("a line ends in `# exits N`");
            format!("{command} && :; expect_exit {status}\n")
        }
        None => format!("{line}\n"),
    };
    script.lines().map(checked).collect()
}

/// Runs the `sh` blocks of `text` in one shell, and says how they departed from it.
fn run(text: &str) -> Result<(), String> {
    run_at(&Workdir::new(), text)
}

/// [`run`], in a folder that may have been prepared.
pub fn run_at(workdir: &Workdir, text: &str) -> Result<(), String> {
    let steps = steps(text);
    std::os::unix::fs::symlink(root().join("scripts"), workdir.path("scripts")).unwrap();
    let mut whole = PRELUDE.to_owned();
    for (script, _) in &steps {
        whole += &format!("{}echo '{MARK}'\n", with_exit_checks(script));
    }
    workdir.write("manual.sh", &whole);
    // A pipe would be held open by a server that a failed script has left running.
    let ran = workdir.sh("bash manual.sh >printed 2>&1");
    let printed = workdir.read("printed");
    if ran.code != Some(0) || printed.matches(MARK).count() != steps.len() {
        let numbered = whole.lines().zip(1..);
        let numbered: String = numbered
            .map(|(line, number)| format!("{number:3} {line}\n"))
            .collect();
        return Err(format!("the script stopped early\n{numbered}\n{printed}"));
    }
    let mut departures = String::new();
    for ((script, expected), printed) in steps.iter().zip(printed.split(MARK)) {
        if let Some(line) = expected.lines().find(|line| !printed.contains(line)) {
            departures += &format!("no `{line}` from\n{script}\n{printed}");
        }
    }
    departures.is_empty().then_some(()).ok_or(departures)
}

/// Follows `page` from the text `start` to the text `end`, beside a copy of the tutorial's script.
fn follow_with_example(page: &str, start: &str, end: &str) {
    const EXAMPLE: &str = "examples/python/score.py";
    // A cut in the output, and the rows that depend on how Python was built.
    const UNCHECKED: [&str; 3] = ["…", "    in      ", "    replay: "];

    let text = std::fs::read_to_string(root().join(page)).unwrap();
    let (_, rest) = text.split_once(start).expect(start);
    let (part, _) = rest.split_once(end).expect(end);
    let checked: String = part
        .split_inclusive('\n')
        .filter(|line| !UNCHECKED.iter().any(|prefix| line.starts_with(prefix)))
        .collect();

    let workdir = Workdir::new();
    std::fs::create_dir_all(workdir.path("examples/python")).unwrap();
    std::fs::copy(root().join(EXAMPLE), workdir.path(EXAMPLE)).unwrap();
    run_at(&workdir, &checked).unwrap_or_else(|departure| panic!("{departure}"));
}

/// Follows these pages of the manual, one after the other, and stops at the text `end`.
pub fn follow(pages: &[&str], end: &str) {
    let read = |page| std::fs::read_to_string(root().join("docs").join(page)).unwrap();
    let text: String = pages.iter().map(read).collect();
    let (before, _) = text.split_once(end).expect(end);
    run(before).unwrap_or_else(|departure| panic!("{departure}"));
}

/// The built command stands in for the first step, which `install.rs` tests.
#[test]
fn the_tutorial_runs_as_written() {
    follow_with_example("docs/tutorial.md", "## The program", "## Where to go next");
}

#[test]
fn the_readme_shows_what_its_first_run_prints() {
    follow_with_example("README.md", "## A first run", "\n## ");
}

#[test]
fn a_command_must_exit_as_its_page_says() {
    let page = |script| format!("```sh\n{script}\necho done\n```\n```text\ndone\n```\n");
    for script in [
        "true",
        "false   # exits 1",
        "sh -c \\\n  'exit 3'   # exits 3",
        "sweep() {\n  false\n}\nsweep   # exits 1",
    ] {
        assert_eq!(run(&page(script)), Ok(()));
    }
    for (script, complaint) in [
        ("false", "exit 1 from"),
        ("false | cat", "exit 1 from"),
        ("true && false", "exit 1 from"),
        ("sweep() {\n  false\n}\nsweep", "exit 1 from"),
        ("true   # exits 1", "exit 0, not 1"),
        ("sh -c 'exit 3'   # exits 1", "exit 3, not 1"),
        ("exit 0", "stopped early"),
        ("echo() { builtin echo \"${1/done/}\"; }", "no `done`"),
    ] {
        let departure = run(&page(script)).expect_err(script);
        assert!(departure.contains(complaint), "{departure}");
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let docs = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    for page in pages
        .inspect(|page| {
            assert!(
                readme.contains(page.file_name().unwrap().to_str().unwrap()),
                "{page:?} is not in the README"
            )
        })
        .chain([root().join("README.md")])
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.starts_with("http")) {
            assert!(
                page.parent().unwrap().join(target).exists(),
                "{target} in {}",
                page.display()
            );
        }
    }
}
