//! Tests that take too long for CI. `scripts/field` runs them, and `scripts/test` shows them as ignored.

mod ollama;

use crate::{manual, release};

#[test]
#[ignore = "scripts/field runs it"]
fn the_recipes_and_findings_run_as_written() {
    manual::follow(&["recipes.md", "findings.md"]);
}

/// CI makes the same checks on an archive of the build that it tests.
#[test]
#[ignore = "scripts/field runs it"]
fn the_optimised_archive_works_outside_the_checkout() {
    release::check_the_archive(&[]);
}
