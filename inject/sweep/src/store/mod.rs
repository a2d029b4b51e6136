//! What is kept between sweeps: the output folder and the known file, and ways to join and compare them.

mod diff;
mod folder;
mod known;
mod merge;

pub use diff::Diff;
pub use folder::{Folder, read_text};
pub use known::Known;
pub use merge::merge;

/// Refuses a stored file whose format is not one that this release reads.
fn check_format(found: u64, newest: u32) -> Result<(), String> {
    match found {
        0 => Err("it has format 0, but format numbers start at 1".to_owned()),
        _ if found <= newest.into() => Ok(()),
        _ => Err(format!(
            "it has format {found}, but this faultsweep reads up to format {newest}; use a newer faultsweep"
        )),
    }
}
