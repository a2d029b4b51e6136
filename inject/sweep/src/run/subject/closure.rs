//! A closure in a test. Each run is a process of its own, which leaves its answers in the state.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

use faultsweep_classifier::Status;
use faultsweep_inject::state::{STATE_VARIABLE, TRIAL_VARIABLE};
use faultsweep_inject::{RULES_VARIABLE, State, linked, observe};
use serde::{Deserialize, Serialize};

use super::{Request, Subject};
use crate::model::text::head;
use crate::model::{Answer, Context, End, Error, Facts, Result, Role};
use crate::run::collect;
use crate::run::process::Tree;

/// The numbers of the messages in the state.
const ANSWERS: [u8; 2] = [0, 1];
const PANIC: u8 = 2;

#[derive(Serialize, Deserialize)]
struct Reply {
    status: Status,
    text: Option<String>,
}

/// The side of a trial that calls the closure.
pub(crate) struct TrialProcess(State);

impl TrialProcess {
    /// Arms the trial's rules. Charges made before this are no sites.
    pub fn enter(state: State) -> Self {
        if linked::joined().is_some() {
            state.note_problem(&format!(
                "{RULES_VARIABLE} or the faultsweep command is already \
             injecting faults into this process, and a sweep needs to inject its own; run the \
             test without either"
            ));
        } else if let Err(error) = linked::join(state.clone()) {
            state.note_problem(&error.to_string());
        }
        observe::start(&state);
        let print_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            observe::throwing(None);
            print_panic(panic);
        }));
        Self(state)
    }

    /// Records the closure's first or second answer, lifts the fault, and says whether to go on.
    pub fn answer(
        &self,
        round: usize,
        outcome: std::thread::Result<(Status, Option<String>)>,
    ) -> bool {
        const KEPT: usize = 64 << 10;
        let shorten = |text: String| match head(&text, KEPT) {
            start if start.len() < text.len() => {
                format!("{start}… (hash {})", blake3::hash(text.as_bytes()))
            }
            _ => text,
        };
        match outcome {
            Ok((status, text)) => {
                let reply = Reply {
                    status,
                    text: text.map(shorten),
                };
                self.0.leave_message(
                    ANSWERS[round],
                    &serde_json::to_vec(&reply).unwrap_or_default(),
                );
                self.0.lift();
                true
            }
            Err(panic) => {
                let message = panic
                    .downcast_ref::<&str>()
                    .copied()
                    .or(panic.downcast_ref::<String>().map(String::as_str));
                self.0.leave_message(
                    PANIC,
                    head(message.unwrap_or("no message"), KEPT).as_bytes(),
                );
                false
            }
        }
    }

    /// Ends the trial at once, so that the rest of the test does not run in it.
    pub fn leave(&self) -> ! {
        let _ = std::io::Write::flush(&mut std::io::stdout());
        // SAFETY: `_exit` has no precondition.
        unsafe { libc::_exit(0) }
    }
}

fn facts_of(state: &State, mut tree: Tree, start: Instant, request: &Request) -> Result<Facts> {
    let end = tree.wait(None, start + request.time_limit)?;
    let facts = collect::facts(tree, state, end, start.elapsed(), String::new);
    // A closure that ends the process has told its caller nothing.
    let silent = Answer {
        results: vec![None],
        said: String::new(),
        ..facts.first.clone()
    };
    let answer = |number| {
        let Reply { status, text } = serde_json::from_slice(&state.message(number)?).ok()?;
        Some(Answer {
            end: End::Exited(0),
            failed: status != Status::Success,
            results: vec![text.as_ref().map(|text| text.as_bytes().into())],
            said: text.unwrap_or_default(),
            status: Some(status),
            ..silent.clone()
        })
    };
    let [first, second] = ANSWERS.map(answer);
    let panic = state
        .message(PANIC)
        .map(|message| String::from_utf8_lossy(&message).into_owned());
    Ok(Facts {
        role: Role::Closure,
        first: first.unwrap_or(silent),
        second,
        panic,
        ..facts
    })
}

/// Reruns this test program, which comes to the same sweep and then acts as its trial.
pub(crate) struct TestRerun {
    arguments: Vec<OsString>,
    /// A file with the reports of the sweeps that this test has already made.
    earlier: OsString,
}

/// Names the file of earlier reports to a rerun test.
pub(crate) const EARLIER_VARIABLE: &str = "FAULTSWEEP_EARLIER";

impl TestRerun {
    pub fn of_current_test(earlier: OsString) -> Result<Self> {
        // Both `cargo test` and nextest name a test's thread after it. On the main thread there is
        // no test harness, and the program is simply run again.
        let arguments = match std::thread::current().name() {
            Some(test) if test != "main" => [
                test,
                "--exact",
                "--include-ignored",
                "--nocapture",
                "--test-threads=1",
            ]
            .map(Into::into)
            .into(),
            Some(_) => std::env::args_os().skip(1).collect(),
            None => {
                return Err(Error::Usage(
                    "a sweep must run on the test's own thread, since it finds the test to rerun \
                     by that thread's name"
                        .to_owned(),
                ));
            }
        };
        Ok(Self { arguments, earlier })
    }
}

impl Subject for TestRerun {
    fn observe(&self, request: &Request) -> Result<Facts> {
        let state = State::create(&request.setup).context("make the trial state")?;
        let mut command = Command::new(std::env::current_exe().context("find the test program")?);
        command
            .args(&self.arguments)
            .stdin(Stdio::null())
            .env_remove(STATE_VARIABLE)
            .env_remove(RULES_VARIABLE);
        command
            .env(TRIAL_VARIABLE, state.path().unwrap_or_default())
            .env(EARLIER_VARIABLE, &self.earlier);
        let start = Instant::now();
        facts_of(
            &state,
            Tree::spawn(command, Some(&state)).context("rerun the test")?,
            start,
            request,
        )
    }
}

/// Forks this process for each run. Whoever makes one vouches that this is sound.
pub(crate) struct Fork<'a>(pub &'a (dyn Fn(&TrialProcess) + Sync));

impl Subject for Fork<'_> {
    fn observe(&self, request: &Request) -> Result<Facts> {
        let state = State::create(&request.setup).context("make the trial state")?;
        let start = Instant::now();
        // SAFETY: see the type.
        let tree = unsafe { Tree::fork(|| self.0(&TrialProcess::enter(state.clone())), &state) };
        facts_of(&state, tree.context("fork")?, start, request)
    }
}
