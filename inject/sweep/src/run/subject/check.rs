//! The user's own command for telling a right result.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::scratch::Scratch;
use crate::model::text::quoted_tail;
use crate::model::{Captured, Context, End, Error, HEAD_BYTES, Result};
use crate::run::process::Tree;

/// The check of one result: standard output, or one `--output` file.
pub(super) struct ResultCheck {
    script: String,
    /// A copy of the first result, which is given to the script to compare with.
    reference: Mutex<Option<PathBuf>>,
}

impl ResultCheck {
    pub fn new(script: &str) -> Self {
        Self {
            script: script.to_owned(),
            reference: Mutex::default(),
        }
    }

    /// Whether the script accepts `result`. `file` holds just that result, if it is given.
    pub fn accepts(
        &self,
        result: &Captured,
        file: Option<PathBuf>,
        scratch: &Scratch,
        limit: Duration,
    ) -> Result<bool> {
        let is_reference = self.reference.lock().is_none();
        let file = match (file, result.whole()) {
            (Some(file), _) => file,
            (None, Some(bytes)) => {
                let file = scratch.folder().join(".faultsweep-result");
                fs::write(&file, bytes).context("save a result for --check")?;
                file
            }
            // Only its ends were kept, and a check of those would pass a wrong middle.
            (None, None) if is_reference => {
                return Err(Error::Untestable(format!(
                    "--check takes at most {} MiB of standard output, and the result is larger\n\
                     Write it to a file, and name that with --output FILE.",
                    HEAD_BYTES >> 20
                )));
            }
            (None, None) => return Ok(false),
        };
        // Each run has a copy, since a script may change or remove what it is given.
        let baseline = scratch.folder().join(".faultsweep-baseline");
        self.reference(&file, scratch)
            .and_then(|reference| fs::copy(reference, &baseline))
            .context("save a baseline's result for --check")?;

        let mut command = scratch.shell(&self.script);
        command.stdin(File::open(&file).context("open a result for --check")?);
        command
            .env("FAULTSWEEP_RESULT", file)
            .env("FAULTSWEEP_BASELINE", baseline);
        let mut tree = Tree::spawn(command, None).context("start --check")?;
        let end = tree.wait(None, Instant::now() + limit)?;
        if is_reference && end != End::Exited(0) {
            return Err(Error::Untestable(format!(
                "--check refuses the result of a run with no fault ({end}){}\n\
                 It gets the result as standard input and as the file $FAULTSWEEP_RESULT, and must exit 0 when that is right.",
                quoted_tail(&tree.answer(end).said)
            )));
        }
        Ok(end == End::Exited(0))
    }

    /// The first result, which is the one in `file` if there has been none.
    fn reference(&self, file: &Path, scratch: &Scratch) -> std::io::Result<PathBuf> {
        let mut reference = self.reference.lock();
        if let Some(path) = &*reference {
            return Ok(path.clone());
        }
        let (mut copy, path) = tempfile::NamedTempFile::new_in(scratch.shared_folder())?.keep()?;
        std::io::copy(&mut File::open(file)?, &mut copy)?;
        Ok(reference.insert(path).clone())
    }
}
