//! What processes write into the state.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::layout::{RuleCounter, holding, process, refusal, sample, site, text, word};
use super::region::{Kind, Record};
use super::{Reach, State};
use crate::site::mix;
use crate::stack::CallStack;
use crate::{Api, Call, SiteId};

/// The bytes that one process holds from one site. Never zero, so it serves as a ledger tag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HoldingId(pub u64);

pub(super) fn now_us() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1_000
}

impl State {
    pub(super) fn bare(&self, kind: Kind, key: u64) -> Option<Record<'_>> {
        self.region.entry(kind, key, || [])
    }

    /// The microseconds since the run began.
    pub fn elapsed_us(&self) -> u64 {
        now_us().saturating_sub(self.region.header(word::STARTED_US).load(Relaxed))
    }

    pub(crate) fn rule(&self, index: usize, counter: RuleCounter) -> &AtomicU64 {
        self.region
            .header(word::RULES + index * word::RULE_WORDS + counter as usize)
    }

    pub(crate) fn note_api(&self, api: Api) {
        self.region
            .header(word::SEEN_APIS)
            .fetch_or(api.bit(), Relaxed);
    }

    pub(crate) fn note_site(&self, site: &CallStack, call: &Call, hits: u64) -> SiteId {
        let id = site.id();
        if let Some(record) = self
            .region
            .entry_in_pieces(Kind::Site, id.0, &|write| site.encode(write))
        {
            // A runner that does not observe takes any flag for `POLLED`.
            if self.observes() {
                let serving = self.region.header(word::SERVING).load(Relaxed) != 0;
                let flags = u64::from(site.is_cut) * site::CUT_STACK
                    + u64::from(serving) * site::SERVING
                    + u64::from(hits > 0 && self.has_fired()) * site::AFTER_FAULT;
                record.counter(site::FLAGS).fetch_or(flags, Relaxed);
            }
            record.counter(site::HITS).fetch_add(hits, Relaxed);
            record
                .counter(site::LARGEST)
                .fetch_max(call.bytes.unwrap_or(0), Relaxed);
            let device = call.device.and_then(|device| 1_u64.checked_shl(device));
            record
                .counter(site::DEVICES)
                .fetch_or(device.unwrap_or(0), Relaxed);
        }
        id
    }

    pub(crate) fn note_poll(&self, site: SiteId) {
        if let Some(record) = self.region.find(Kind::Site, site.0) {
            record.counter(site::FLAGS).fetch_or(site::POLLED, Relaxed);
        }
    }

    /// Counts a call of `site` that the rule at `index` saw before it fired.
    pub(crate) fn note_earlier_call(&self, index: usize, site: SiteId) {
        if let Some(record) = self.bare(Kind::Earlier, (index as u64) << SiteId::BITS | site.0) {
            record.counter(0).fetch_add(1, Relaxed);
        }
    }

    /// Counts an allocation or a computation.
    pub(crate) fn note_use(&self, api: Api) {
        self.region
            .header(word::USES + api as usize)
            .fetch_add(1, Relaxed);
    }

    /// Notes that this process makes hooked calls. `watched` promises a [`Self::note_exit`].
    pub(crate) fn note_process(&self, fired: bool, watched: bool) {
        if let Some(record) = self.bare(Kind::Process, std::process::id().into()) {
            let flags = u64::from(fired) * process::FIRED + u64::from(watched) * process::WATCHED;
            record.counter(process::FLAGS).fetch_or(flags, Relaxed);
        }
    }

    /// Notes that this process is ending of its own will. Safe in a signal handler.
    pub fn note_exit(&self, code: i32) {
        if let Some(record) = self.region.find(Kind::Process, std::process::id().into()) {
            record
                .counter(process::EXIT_CODE)
                .store(u64::from(code as u8) + 1, Relaxed);
        }
    }

    /// Notes the status with which `wait` reported a process's end. Safe in a signal handler.
    pub fn note_wait(&self, pid: u32, status: i32) {
        let record = if libc::WIFSIGNALED(status) {
            self.bare(Kind::Process, pid.into())
        } else {
            self.region
                .find(Kind::Process, pid.into())
                .filter(|_| libc::WIFEXITED(status))
        };
        if let Some(record) = record {
            record
                .counter(process::WAIT_STATUS)
                .store(u64::from(status as u16) + 1, Relaxed);
        }
    }

    /// Tells the runner of something that makes the run worthless. The first is kept.
    pub fn note_problem(&self, problem: &str) {
        self.region.entry(Kind::Text, text::PROBLEM, || problem);
    }

    /// Tells the runner of calls that the hooks cannot see.
    pub fn note_unseen(&self, what: &str) {
        let key = fnv::FnvBuildHasher::default().hash_one(what);
        self.region.entry(Kind::Unseen, key, || what);
    }

    /// Tells the runner of an allocator that does not go through the host hooks.
    pub fn note_own_allocator(&self, what: &str) {
        let key = fnv::FnvBuildHasher::default().hash_one(what);
        self.region.entry(Kind::Allocator, key, || what);
    }

    /// Notes that a host request could not fail, because Python was starting or importing.
    pub fn note_left_out_import(&self) {
        self.region.header(word::LEFT_OUT_IMPORTS).store(1, Relaxed);
    }

    /// Records a Python exception that nothing caught in this process, as
    /// [`Exception::decode`](crate::python::Exception::decode) reads it.
    pub fn note_exception(&self, description: &[u8]) {
        let key = fnv::FnvBuildHasher::default().hash_one((description, std::process::id()));
        if let Some(record) = self.region.entry(Kind::Exception, key, || description) {
            record.counter(0).store(std::process::id().into(), Relaxed);
        }
    }

    /// The answer to `question` about `site`. Only the first to ask in a run has to `find` it.
    pub(crate) fn remembered(
        &self,
        site: SiteId,
        question: impl Hash,
        find: impl Fn() -> bool,
    ) -> bool {
        let key = fnv::FnvBuildHasher::default().hash_one((site, question));
        let record = self.region.entry(Kind::Within, key, || [u8::from(find())]);
        let answer = record.and_then(|record| record.word(0));
        answer.map_or_else(find, |answer| answer.load(Relaxed) != 0)
    }

    /// Leaves the runner a message of up to 1 MiB. The first under each `number` is kept.
    pub fn leave_message(&self, number: u8, message: &[u8]) {
        self.region
            .entry(Kind::Text, text::MESSAGES + u64::from(number), || message);
    }

    /// The message that a process left under `number`.
    pub fn message(&self, number: u8) -> Option<Vec<u8>> {
        self.region
            .find(Kind::Text, text::MESSAGES + u64::from(number))
            .map(Record::data)
    }

    pub(crate) fn note_refusal(&self, site: SiteId, text: &dyn fmt::Display) {
        struct Writer<'a>(&'a mut dyn FnMut(&[u8]));
        impl fmt::Write for Writer<'_> {
            fn write_str(&mut self, piece: &str) -> fmt::Result {
                (self.0)(piece.as_bytes());
                Ok(())
            }
        }
        let pieces = |write: &mut dyn FnMut(&[u8])| {
            _ = fmt::write(&mut Writer(write), format_args!("{text}"))
        };
        if let Some(record) = self.region.entry_in_pieces(Kind::Refusal, site.0, &pieces) {
            record.counter(refusal::COUNT).fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn note_boundary(&self, total: u64) {
        self.bare(Kind::Boundary, total);
    }

    pub(crate) fn holding(&self, api: Api, site: SiteId) -> Option<HoldingId> {
        let pid = u64::from(std::process::id());
        let record = self.bare(Kind::Holding, site.0 ^ mix(pid))?;
        record.counter(holding::SITE).store(site.0, Relaxed);
        record.counter(holding::PID).store(pid, Relaxed);
        record.counter(holding::FLAGS).fetch_or(api as u64, Relaxed);
        Some(HoldingId(record.at as u64))
    }

    /// Changes a holding, unless this process only inherited it through a fork.
    pub(crate) fn change_holding(&self, id: HoldingId, delta: i64) {
        let own = |record: &Record| record.get(holding::PID) == u64::from(std::process::id());
        if let Some(record) = self.region.record(id.0 as usize).filter(own) {
            record
                .counter(holding::BYTES)
                .fetch_add(delta as u64, Relaxed);
            self.sample(record.get(holding::FLAGS) % 16, delta as u64);
        }
    }

    pub(crate) fn abandon_holding(&self, id: HoldingId) {
        if let Some(record) = self.region.record(id.0 as usize) {
            record
                .counter(holding::FLAGS)
                .fetch_or(holding::ABANDONED, Relaxed);
        }
    }

    /// Counts one block of a holding that was looked for as its process ended.
    pub(crate) fn note_reach(&self, id: HoldingId, reach: Reach) {
        if let Some(record) = self.bare(Kind::Blocks, id.0) {
            record.counter(reach as usize).fetch_add(1, Relaxed);
        }
    }

    /// Releases what this process held before an `exec`, which the system has taken back.
    pub(super) fn release_earlier_holdings(&self) {
        if self
            .region
            .find(Kind::Process, std::process::id().into())
            .is_none()
        {
            return;
        }
        for record in self.region.records() {
            if record.kind() == Some(Kind::Holding) {
                let bytes = record.get(holding::BYTES) as i64;
                self.change_holding(HoldingId(record.at as u64), bytes.wrapping_neg());
            }
        }
    }

    fn sample(&self, api: u64, delta: u64) {
        let total = self.region.header(word::LIVE_BYTES + api as usize);
        let live = total.fetch_add(delta, Relaxed).wrapping_add(delta);
        // Seven significant bits of the time: the samples grow with its logarithm, not with calls.
        let time = self.elapsed_us();
        let shift = (u64::BITS - time.leading_zeros()).saturating_sub(7);
        if let Some(record) = self.bare(Kind::Sample, (time >> shift << shift << 8) | api) {
            record.counter(sample::PEAK).fetch_max(live, Relaxed);
            record.counter(sample::LAST).store(live, Relaxed);
        }
    }
}
