//! The sparse file that holds the devices' memory.
//!
//! A part of it takes room only once something other than zeros is written there, and the kernel
//! can say which parts those are. So clearing or copying memory that nothing has filled costs none.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use crate::errors::{OUT_OF_MEMORY, Result};
use crate::notes;
use crate::system::{self, MAP_FAILED, MAP_FIXED, MAP_SHARED, PAGE_NO_ACCESS, PAGE_READ_WRITE};

/// No machine has larger pages.
const ALIGNMENT: u64 = 64 << 10;

pub struct Backing {
    file: File,
    /// No offset is used twice, since 63 bits of them cannot run out.
    end: u64,
}

/// The host's failure must not pass for the device's, so it also ends the sweep.
fn host_failure(action: &str, error: &io::Error) -> i32 {
    notes::problem(&format!(
        "the simulated CUDA device cannot {action}, because of an error on the host: {error}"
    ));
    OUT_OF_MEMORY
}

impl Backing {
    pub fn new() -> Result<Self> {
        // SAFETY: the name is a C string, and a descriptor that is returned is ours alone.
        let file = unsafe {
            match system::memfd_create(c"simulated-cuda-device".as_ptr(), system::MFD_CLOEXEC) {
                -1 => {
                    return Err(host_failure(
                        "create the file that holds its memory",
                        &io::Error::last_os_error(),
                    ));
                }
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        Ok(Self { file, end: 0 })
    }

    /// The offset of `bytes` new zeros.
    pub fn grow(&mut self, bytes: usize) -> Result<u64> {
        let offset = self.end;
        let end = offset + (bytes as u64).next_multiple_of(ALIGNMENT);
        self.file
            .set_len(end)
            .map_err(|error| host_failure("grow the file that holds its memory", &error))?;
        self.end = end;
        Ok(offset)
    }

    /// Shows a part of the file at a new address.
    pub fn map(&self, offset: u64, bytes: usize) -> Result<usize> {
        // SAFETY: the kernel picks an address that is not in use.
        unsafe { self.mmap(0, bytes, PAGE_READ_WRITE, MAP_SHARED, offset) }
    }

    /// Addresses that nothing may use yet.
    pub fn reserve(&self, bytes: usize) -> Result<usize> {
        // SAFETY: the kernel picks an address that is not in use.
        unsafe { self.mmap(0, bytes, PAGE_NO_ACCESS, MAP_SHARED, 0) }
    }

    /// Shows a part of the file at `start`, or nothing if there is no offset. The addresses must
    /// have come from [`reserve`](Self::reserve).
    pub unsafe fn remap(&self, start: usize, bytes: usize, offset: Option<u64>) -> Result {
        let access = offset.map_or(PAGE_NO_ACCESS, |_| PAGE_READ_WRITE);
        // SAFETY: the addresses are ours, as the caller promises.
        unsafe {
            self.mmap(
                start,
                bytes,
                access,
                MAP_SHARED | MAP_FIXED,
                offset.unwrap_or(0),
            )
        }
        .map(drop)
    }

    unsafe fn mmap(
        &self,
        start: usize,
        bytes: usize,
        access: i32,
        flags: i32,
        offset: u64,
    ) -> Result<usize> {
        // SAFETY: the caller has made sure that it replaces nothing of the program's.
        match unsafe { system::mmap(start, bytes, access, flags, self.file.as_raw_fd(), offset) } {
            MAP_FAILED => Err(host_failure(
                "map its memory (see `ulimit -v` and vm.max_map_count)",
                &io::Error::last_os_error(),
            )),
            start => Ok(start),
        }
    }

    /// Makes a part of the file zeros, and gives its room back. Says whether that worked.
    pub fn clear(&self, offset: u64, bytes: usize) -> bool {
        system::fallocate(
            self.file.as_raw_fd(),
            system::PUNCH_HOLE_KEEP_SIZE,
            offset,
            bytes as u64,
        ) == 0
    }

    /// Gives back the room of what [`grow`](Self::grow) gave.
    pub fn discard(&self, offset: u64, bytes: usize) {
        self.clear(offset, bytes.next_multiple_of(ALIGNMENT as usize));
    }

    /// Whether the file was written at `offset`, and for how many of the next `bytes` the same holds.
    pub fn run_at(&self, offset: u64, bytes: usize) -> (bool, usize) {
        const NO_MORE_DATA: i32 = 6;
        let distance = |whence| {
            let found = u64::try_from(system::lseek(self.file.as_raw_fd(), offset, whence));
            found.map(|found| bytes.min((found - offset) as usize))
        };
        match distance(system::SEEK_DATA) {
            Ok(0) => (
                true,
                distance(system::SEEK_HOLE)
                    .ok()
                    .filter(|&run| run > 0)
                    .unwrap_or(bytes),
            ),
            Ok(run) => (false, run),
            Err(_) => (
                io::Error::last_os_error().raw_os_error() != Some(NO_MORE_DATA),
                bytes,
            ),
        }
    }
}
