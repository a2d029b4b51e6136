//! The manual's recipes run as written, and print what it says that they print.

use crate::common::Desk;
use crate::common::fixtures::root;

const MARK: &str = "--- the next block ---";

/// Each `sh` block of `page`, with the `text` block that follows it, if any.
fn steps(page: &str) -> Vec<(String, String)> {
    let mut steps: Vec<(String, String)> = Vec::new();
    for block in std::fs::read_to_string(root().join("docs").join(page))
        .unwrap()
        .split("```")
        .skip(1)
        .step_by(2)
    {
        match block.split_once('\n').unwrap() {
            ("sh", script) => steps.push((script.to_owned(), String::new())),
            ("text", output) => output.clone_into(&mut steps.last_mut().unwrap().1),
            (language, _) => panic!("a block of {language} in {page} would go untested"),
        }
    }
    steps
}

#[test]
#[ignore = "needs micromamba"]
fn the_recipes_and_findings_run_as_written() {
    let steps = [steps("recipes.md"), steps("findings.md")].concat();
    let desk = Desk::new();
    std::os::unix::fs::symlink(root().join("scripts"), desk.path("scripts")).unwrap();
    let scripts: Vec<_> = steps.iter().map(|(script, _)| script.as_str()).collect();
    desk.write("manual.sh", scripts.join(&format!("echo '{MARK}'\n")));
    let printed = desk.sh("bash manual.sh 2>&1").stdout;
    assert_eq!(printed.split(MARK).count(), steps.len(), "{printed}");
    for ((script, expected), printed) in steps.iter().zip(printed.split(MARK)) {
        expected.lines().for_each(|line| {
            assert!(
                printed.contains(line),
                "no `{line}` from\n{script}\n{printed}"
            )
        });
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
