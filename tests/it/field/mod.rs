//! Tests that take too long for CI. `scripts/field` runs them, and `scripts/test` shows them as ignored.

mod ollama;
mod python;
mod simulate;

use crate::common::Workdir;
use crate::common::fixtures::root;
use crate::{manual, release};

/// The findings below this heading need nothing from those above it, or from the recipes.
const STAND_ALONE: &str = "\n## Sweeps that stand alone\n";

#[test]
#[ignore = "scripts/field runs it"]
fn the_recipes_and_findings_run_as_written() {
    manual::follow(&["recipes.md", "findings.md"], STAND_ALONE);
}

#[test]
#[ignore = "scripts/field runs it"]
fn the_findings_that_stand_alone_run_as_written() {
    let page = std::fs::read_to_string(root().join("docs/findings.md")).unwrap();
    let (_, part) = page.split_once(STAND_ALONE).expect(STAND_ALONE);
    manual::run_at(&Workdir::with_lavapipe(), part)
        .unwrap_or_else(|departure| panic!("{departure}"));
}

/// CI makes the same checks on an archive of the build that it tests.
#[test]
#[ignore = "scripts/field runs it"]
fn the_optimised_archive_works_outside_the_checkout() {
    release::check_the_archive(&[]);
}
