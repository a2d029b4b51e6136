//! The process that loads one library and asks it for its devices. It never unloads or tidies up.

mod calls;
mod compute;
mod vulkan;

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use libloading::Library as LoadedLibrary;

use crate::api::Api;
use crate::libraries::Library;
use crate::listing::Listing;
use calls::Result;

/// Prints a `Result<Listing>` as one line of JSON. All that the driver prints goes to standard error.
pub(crate) fn main(library: &Library) -> io::Result<()> {
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;

    let us = std::process::id();
    let answer = ask(library);
    // A driver that forks may return twice.
    if std::process::id() != us {
        return Ok(());
    }
    // The first line end closes whatever a library's constructor has left unfinished.
    output.write_all(format!("\n{}\n", serde_json::to_string(&answer)?).as_bytes())
}

fn ask(library: &Library) -> Result<Listing> {
    // SAFETY: whatever the library's constructors do, they do to a process that exists for the purpose.
    let loaded = unsafe { LoadedLibrary::new(&library.path) }
        .map_err(|error| format!("cannot load the library: {}", cause(&error)));
    loaded.and_then(|loaded| {
        let loaded = Box::leak(Box::new(loaded));
        match library.api {
            Api::Cuda => compute::cuda(loaded),
            Api::Hip => compute::hip(loaded),
            Api::Vulkan => vulkan::list(loaded),
        }
    })
}

/// The loader's own words, which libloading keeps in the source.
fn cause(error: &libloading::Error) -> String {
    error.source().unwrap_or(error).to_string()
}
