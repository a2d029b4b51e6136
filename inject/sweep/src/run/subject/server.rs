//! A server's run: start it, wait until it is ready, probe it with the fault and without, and stop it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use faultsweep_inject::state::RuleCounts;
use faultsweep_inject::{MAX_RULES, State};
use regex::Regex;

use super::scratch::Scratch;
use super::{Program, Request};
use crate::model::json::holds_error;
use crate::model::{
    Answer, Context, End, Error, Facts, MemoryInUse, Options, Result, Role, ServerFacts,
};
use crate::run::collect;
use crate::run::process::{Tree, procfs};

const READY_INTERVAL: Duration = Duration::from_millis(25);
/// How long an idle server is watched after its last probe.
const IDLE_WATCH: Duration = Duration::from_secs(1);
const STOP_GRACE: Duration = Duration::from_secs(5);
/// For a server that has been seen to stop. Not to is then a finding, which load must not cause.
const LONG_STOP_GRACE: Duration = Duration::from_secs(20);

/// A request is repeated at least this often, and up to the second number while that is cheap or
/// memory still grows. More failures exhaust a larger pool, and outlast a larger cache.
const REPEATS: (usize, usize) = (8, 32);
const CHEAP_REPEATS: Duration = Duration::from_millis(750);
/// Growth by this much is not followed any further.
const MOST_GROWTH: u64 = 2 << 30;
/// How long a server may go on refusing after many failures, as a circuit breaker does.
const RECOVERY: Duration = Duration::from_secs(3);
const RECOVERY_INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn refuse_fixed_port(options: &Options) -> Result<()> {
    let address = Regex::new(r"(localhost|127\.0\.0\.1|\[::1\]):\d+").expect("a valid pattern");
    match options
        .ready
        .iter()
        .chain(&options.probe)
        .find_map(|script| address.find(script))
    {
        Some(fixed) => Err(Error::Usage(format!(
            "with --jobs, every run would use {}\nWrite {{port}} in place of the port number in \
             the command, --ready and --probe, and each run will get a free port.",
            fixed.as_str()
        ))),
        None => Ok(()),
    }
}

/// Our side of one run of a server.
pub(super) struct ServerClient<'a> {
    pub program: &'a Program,
    pub scratch: &'a Scratch,
    pub ready: &'a str,
    pub probe: &'a str,
    pub request: &'a Request,
}

/// A server that is ready.
struct Server {
    tree: Tree,
    state: State,
    /// Whether the first process was only a launcher, which has already exited.
    launched: bool,
}

impl Server {
    fn has_ended(tree: &Tree, launched: bool) -> bool {
        if launched {
            tree.is_over()
        } else {
            tree.end().is_some_and(|end| !end.is_hang())
        }
    }

    /// Lets it run for `time`, and says whether it has ended.
    fn idle(&mut self, time: Duration) -> Result<bool> {
        self.tree.pump(None, Instant::now() + time, |tree| {
            Self::has_ended(tree, self.launched)
        })
    }

    fn rule_counts(&self) -> Vec<RuleCounts> {
        (0..MAX_RULES)
            .map(|index| self.state.rule_counts(index))
            .collect()
    }

    fn firings(&self) -> u64 {
        self.rule_counts().iter().map(|counts| counts.fired).sum()
    }

    fn has_lost_a_worker(&self) -> bool {
        let processes = self.state.snapshot().processes;
        processes
            .iter()
            .any(|process| process.fired && !procfs::exists(process.pid))
    }

    fn memory(&self) -> MemoryInUse {
        let processes = self.tree.processes();
        let mut device = BTreeMap::<_, u64>::new();
        for holding in self.state.snapshot().holdings {
            if processes.contains(&holding.pid) {
                let bytes = device.entry(holding.site).or_default();
                *bytes = bytes.saturating_add(holding.bytes);
            }
        }
        let host = processes.iter().filter_map(|&pid| procfs::memory_of(pid));
        MemoryInUse {
            device: device.into_iter().collect(),
            host: host.fold([0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]),
        }
    }
}

/// By how much all memory has grown over the last `requests`.
fn growth(samples: &[MemoryInUse], requests: usize) -> u64 {
    let total = |sample: &MemoryInUse| {
        sample
            .device
            .iter()
            .map(|(_, bytes)| *bytes)
            .fold(sample.host[1], u64::saturating_add)
    };
    let last = samples.len() - 1;
    total(&samples[last]).saturating_sub(total(&samples[last.saturating_sub(requests)]))
}

impl ServerClient<'_> {
    pub fn observe(&self) -> Result<Facts> {
        if !self.program.port_checked.swap(true, Relaxed) {
            self.refuse_foreign_server()?;
        }
        let (start, limit) = (Instant::now(), self.request.time_limit);
        let sanitizer_logs = || self.scratch.take_sanitizer_logs();
        let (mut tree, state) = self.program.start(self.scratch, &self.request.setup)?;
        tree.watch_for_deadlock(true);
        if let Err(last_try) = self.await_ready(&mut tree, start + limit)? {
            let end = tree.wait(None, Instant::now())?;
            let mut facts = collect::facts(tree, &state, end, start.elapsed(), sanitizer_logs);
            // Whatever it printed, it served nothing.
            facts.first.results = vec![None];
            return Ok(Facts {
                last_ready_try: Some(last_try),
                ..facts
            });
        }
        state.note_serving();
        let mut server = Server {
            launched: tree.end().is_some(),
            tree,
            state,
        };

        let (counts_when_ready, firings_when_ready) = (server.rule_counts(), server.firings());
        let first = self.ask(&mut server)?;
        let fired_in_request = server.firings() > firings_when_ready;
        server.state.lift();
        let second = (!first.end.is_hang())
            .then(|| self.ask(&mut server))
            .transpose()?;
        let duration = start.elapsed();

        let mut facts = ServerFacts::default();
        let serves_on = second.as_ref().is_some_and(|second| !second.failed);
        if self.request.repeats && serves_on && self.request.setup.rules.is_empty() {
            self.repeat(&mut server, None, &mut facts)?;
        } else if self.request.repeats
            && serves_on
            && fired_in_request
            && !server.has_lost_a_worker()
        {
            self.repeat(&mut server, Some(&counts_when_ready), &mut facts)?;
        }
        let latest = facts
            .last
            .as_ref()
            .or(facts.repeats.last())
            .or(second.as_ref())
            .unwrap_or(&first);
        let (failing, hung) = (latest.failed, latest.end.is_hang());
        if hung {
            collect::request_hang_stack(&server.tree, &server.state);
        }
        facts.ended_by_itself = server.idle(if hung { Duration::ZERO } else { IDLE_WATCH })?;
        if failing && !hung && !facts.ended_by_itself {
            let ready = self.shell(self.ready, Some(&mut server.tree), Instant::now() + limit)?;
            facts.ready_while_failing = ready.end == End::Exited(0);
        }
        facts.worker_ended_early = server.has_lost_a_worker();

        let Server {
            mut tree, state, ..
        } = server;
        let stopped = tree.end().is_none_or(End::is_hang);
        tree.terminate();
        let grace = match self.program.has_stopped.load(Relaxed) {
            _ if hung => Duration::ZERO,
            true => limit.clamp(STOP_GRACE, LONG_STOP_GRACE),
            false => STOP_GRACE,
        };
        tree.pump(None, Instant::now() + grace, Tree::is_over)?;
        let end = tree
            .end()
            .filter(|&end| end != End::Deadlocked)
            .unwrap_or(End::Stopped);
        let process = collect::facts(tree, &state, end, duration, sanitizer_logs);
        let facts = Facts {
            role: Role::Server,
            stopped,
            first,
            second,
            server: facts,
            ..process
        };
        self.program
            .has_stopped
            .fetch_or(stopped && !facts.outlived_stop(), Relaxed);
        Ok(facts)
    }

    /// Sends the request again and again. In a trial the rules are put back to `counts` for each.
    fn repeat(
        &self,
        server: &mut Server,
        counts: Option<&[RuleCounts]>,
        facts: &mut ServerFacts,
    ) -> Result<()> {
        let (start, counts_of_trial) = (Instant::now(), server.rule_counts());
        facts.memory.push(server.memory());
        let mut unfaulted = None;
        loop {
            counts.inspect(|counts| server.state.rearm(counts));
            let firings = server.firings();
            let answer = self.ask(server)?;
            if counts.is_some() && server.firings() == firings {
                unfaulted = Some(answer);
                break;
            }
            let ends_repeats = answer.end.is_hang() || (counts.is_none() && answer.failed);
            facts.repeats.push(answer);
            facts.memory.push(server.memory());
            let (done, time) = (facts.repeats.len(), start.elapsed());
            let grows = growth(&facts.memory, REPEATS.0 / 2) > 0 && time < self.request.time_limit;
            let goes_on =
                (time < CHEAP_REPEATS || grows) && growth(&facts.memory, done) < MOST_GROWTH;
            if ends_repeats
                || done == REPEATS.1
                || (done >= REPEATS.0 && !goes_on)
                || server.has_lost_a_worker()
            {
                break;
            }
        }
        // A trial's counts are those of its first request.
        server.state.rearm(&counts_of_trial);
        server.state.lift();
        if counts.is_none()
            || facts
                .repeats
                .last()
                .is_some_and(|answer| answer.end.is_hang())
        {
            return Ok(());
        }
        let mut last = unfaulted.map_or_else(|| self.ask(server), Ok)?;
        let deadline = Instant::now() + RECOVERY;
        while last.failed
            && !last.end.is_hang()
            && Instant::now() < deadline
            && !server.idle(RECOVERY_INTERVAL)?
        {
            last = self.ask(server)?;
        }
        facts.last = Some(last);
        Ok(())
    }

    fn shell(&self, script: &str, server: Option<&mut Tree>, deadline: Instant) -> Result<Answer> {
        let mut tree = Tree::spawn(self.scratch.shell(script), None).context("start sh")?;
        let end = tree.wait(server, deadline)?;
        let answer = tree.answer(end);
        let [response, remarks] = [&tree.stdout, &tree.stderr].map(|stream| stream.captured.text());
        // The response goes last, since a finding quotes the last line and curl's own says little.
        Ok(Answer {
            failed: answer.failed || holds_error(&response),
            said: [remarks, response].join("\n"),
            ..answer
        })
    }

    /// Verdicts on a server that we did not start would be false.
    fn refuse_foreign_server(&self) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(1);
        let succeeds =
            |script| Ok::<_, Error>(!self.shell(script, None, Instant::now() + PATIENCE)?.failed);
        if succeeds(self.ready)? && succeeds(self.probe)? {
            return Err(Error::Untestable(
                "--ready and --probe succeed before the server is started, so its port is taken \
                 by another server\nStop that server, or write {port} in place of the port number \
                 in the command, --ready and --probe."
                    .to_owned(),
            ));
        }
        Ok(())
    }

    /// The inner error is what `--ready` last said.
    fn await_ready(&self, server: &mut Tree, deadline: Instant) -> Result<Result<(), String>> {
        let mut last_try = String::new();
        // A launcher may exit and leave the server running, so only a failure or an empty tree ends this.
        let gone = |server: &Tree| {
            server.is_over() || server.end().is_some_and(|end| end != End::Exited(0))
        };
        while !server.pump(None, deadline.min(Instant::now() + READY_INTERVAL), gone)?
            && Instant::now() < deadline
        {
            let answer = self.shell(self.ready, Some(server), deadline)?;
            if answer.end == End::Exited(0) && !gone(server) {
                return Ok(Ok(()));
            }
            if !answer.end.is_hang() || last_try.is_empty() {
                last_try = format!("{}\n{}", answer.end, answer.said);
            }
        }
        Ok(Err(last_try))
    }

    fn ask(&self, Server { tree, state, .. }: &mut Server) -> Result<Answer> {
        /// curl's exit codes for no connection, a reply cut short, an empty reply, and a reset.
        const TRANSPORT_ERRORS: [i32; 5] = [7, 18, 52, 55, 56];
        let (limit, unanswered) = (self.request.time_limit, state.unanswered_requests());
        tree.watch_for_deadlock(true);
        let probe = || self.shell(self.probe, Some(tree), Instant::now() + limit);
        let answer = self.program.answer(self.scratch, limit, probe)?;
        tree.watch_for_deadlock(false);
        // A server that closes its connections by raw system calls, as Go does, shows only in the probe.
        let is_transport_error = |code| {
            (self.probe.contains("curl") && answer.end == End::Exited(code))
                || answer.said.contains(&format!("curl: ({code})"))
        };
        let dropped = state.unanswered_requests() > unanswered
            || TRANSPORT_ERRORS.into_iter().any(is_transport_error);
        Ok(Answer {
            dropped: answer.failed && dropped,
            ..answer
        })
    }
}
