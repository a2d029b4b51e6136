//! The queue of work. All streams share it, so work is done in the order in which it was queued.
//!
//! Work is done only when something waits for it or polls it twice, so a missing wait shows.

use super::{Machine, Memory, Place};
use crate::abi::Handle;
use crate::errors::{ILLEGAL_ADDRESS, INVALID_VALUE, NOT_READY, Result, check};
use crate::testing::Kernel;

/// A real queue is bounded too, and a launch into a full one waits.
const MOST_QUEUED: usize = 1024;

/// One side of a copy or a fill, in up to three dimensions.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: usize,
    /// The bytes from row to row, and from layer to layer.
    pub pitch: usize,
    pub stride: usize,
    /// Whether it must be memory that the driver knows.
    pub on_device: bool,
}

impl Region {
    /// Bytes in one row, on the host or wherever their address says.
    pub fn anywhere(start: usize) -> Self {
        Self {
            start,
            pitch: 0,
            stride: 0,
            on_device: false,
        }
    }

    pub fn on_device(start: usize) -> Self {
        Self {
            on_device: true,
            ..Self::anywhere(start)
        }
    }

    fn rows(self, [_, height, depth]: [usize; 3]) -> impl Iterator<Item = usize> {
        (0..depth).flat_map(move |z| {
            (0..height).map(move |y| self.start + z * self.stride + y * self.pitch)
        })
    }

    /// Refuses a region that leaves its block, and notes whether it has one.
    fn check(&mut self, memory: &Memory, [width, height, depth]: [usize; 3]) -> Result {
        let span = (depth - 1)
            .saturating_mul(self.stride)
            .saturating_add((height - 1).saturating_mul(self.pitch));
        let span = span.saturating_add(width);
        self.on_device |= memory.block_at(self.start).is_some();
        let fits = match self.on_device {
            true => memory.holds(self.start, span),
            false => self.start != 0 && self.start.checked_add(span).is_some(),
        };
        if fits && (height == 1 || self.pitch >= width) {
            Ok(())
        } else {
            Err(INVALID_VALUE)
        }
    }
}

/// An extent is the bytes in a row, the rows in a layer, and the layers.
#[derive(Clone, Copy)]
pub enum Job {
    /// A kernel that computes nothing.
    Kernel,
    TestKernel(&'static Kernel, [u64; 4]),
    Copy {
        to: Region,
        from: Region,
        extent: [usize; 3],
    },
    /// The pattern repeats along each row.
    Fill {
        to: Region,
        pattern: [u8; 4],
        extent: [usize; 3],
    },
}

impl Job {
    fn is_empty(&self) -> bool {
        matches!(self, Self::Copy { extent, .. } | Self::Fill { extent, .. } if extent.contains(&0))
    }

    fn check(&mut self, memory: &Memory) -> Result {
        match self {
            Self::Kernel | Self::TestKernel(..) => Ok(()),
            Self::Copy { to, from, extent } => {
                to.check(memory, *extent).and(from.check(memory, *extent))
            }
            Self::Fill { to, extent, .. } => to.check(memory, *extent),
        }
    }

    fn run(mut self, memory: &Memory) -> Result {
        // A graph can outlive the memory that it uses.
        self.check(memory).map_err(|_| ILLEGAL_ADDRESS)?;
        // SAFETY: each row is in a block, as just checked, or is pageable memory that the program gave.
        unsafe {
            match self {
                Self::Kernel => {}
                Self::TestKernel(kernel, arguments) => check((kernel.run)(&arguments))?,
                Self::Copy { to, from, extent } => {
                    let rows = to.rows(extent).zip(from.rows(extent));
                    rows.for_each(|(to, from)| memory.copy(to, from, extent[0]));
                }
                Self::Fill {
                    to,
                    pattern: [0, 0, 0, 0],
                    extent,
                } => {
                    to.rows(extent).for_each(|row| memory.zero(row, extent[0]));
                }
                Self::Fill {
                    to,
                    pattern,
                    extent,
                } => {
                    for row in to.rows(extent) {
                        (0..extent[0])
                            .for_each(|at| ((row + at) as *mut u8).write(pattern[at % 4]));
                    }
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Queue {
    jobs: Vec<Job>,
    /// How many jobs were done before these.
    done: u64,
    was_polled: bool,
}

impl Machine {
    pub fn is_busy(&self) -> bool {
        !self.queue.jobs.is_empty()
    }

    /// How many jobs have ever been queued.
    pub(super) fn queued(&self) -> u64 {
        self.queue.done + self.queue.jobs.len() as u64
    }

    /// Does all the work. After a kernel's fault, the rest is dropped.
    pub fn drain(&mut self) {
        (self.queue.done, self.queue.was_polled) = (self.queued(), false);
        for job in self.queue.jobs.drain(..) {
            self.error = self.error.or_else(|| job.run(&self.memory).err());
        }
    }

    /// Whether the first `count` jobs are done. They are by the second poll.
    pub(super) fn poll_for(&mut self, count: u64) -> Result {
        if count > self.queue.done {
            if !std::mem::replace(&mut self.queue.was_polled, true) {
                return Err(NOT_READY);
            }
            self.drain();
        }
        self.healthy()
    }

    pub(super) fn enqueue(&mut self, job: Job) {
        if self.queue.jobs.len() == MOST_QUEUED {
            self.drain();
        }
        self.queue.jobs.push(job);
    }

    /// Queues `job` on `stream`, or adds it to the graph that the stream is capturing.
    pub fn submit(&mut self, mut job: Job, stream: Handle) -> Result {
        self.check_stream(stream)?;
        if job.is_empty() {
            return Ok(());
        }
        job.check(&self.memory)?;
        if self.capture(job, stream)? {
            return Ok(());
        }
        self.enqueue(job);
        // The program may reuse pageable memory as soon as the call returns.
        if matches!(job, Job::Copy { to, from, .. } if !to.on_device || !from.on_device) {
            self.drain();
        }
        self.healthy()
    }

    /// Whether a copy brings bytes from a device to the host.
    pub fn is_copy_to_host(&self, to: Region, from: Region) -> bool {
        let is_on_host = |side: Region| {
            self.memory
                .block_at(side.start)
                .is_none_or(|block| block.place == Place::Host)
        };
        is_on_host(to) && !is_on_host(from)
    }
}
