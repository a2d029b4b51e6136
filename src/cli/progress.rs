//! A progress bar on a terminal, and plain lines elsewhere.

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::paint;
use faultsweep_sweep::Verdict;

pub struct Progress(ProgressBar);

impl Progress {
    /// Starts after `done` steps.
    pub fn new(done: usize, left: usize) -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len}  {elapsed}, {eta} left  {wide_msg}");
        let bar = ProgressBar::new((done + left) as u64)
            .with_position(done as u64)
            .with_style(style.expect("a valid template"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(std::time::Duration::from_millis(500));
        }
        Self(bar)
    }

    /// Counts a step, after which at most `left` remain. The total falls as steps prove needless.
    pub fn step(&self, verdict: Verdict, what: &str, left: usize) {
        self.0.set_length(self.0.position() + 1 + left as u64);
        self.0.inc(1);
        if self.0.is_hidden() {
            tracing::info!(
                "[{}/{}] {verdict}  {what}",
                self.0.position(),
                self.0.length().unwrap_or(0)
            );
        } else {
            self.0.set_message(format!("{}  {what}", paint(verdict)));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
