//! `--import`: an interpreter that has imported the slow modules, and from which each run is forked.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use faultsweep_inject::State;
use faultsweep_inject::python::forks::{ANSWER, COMMAND, START};
use faultsweep_inject::python::is_interpreter;

use super::scratch::Scratch;
use crate::model::text::{one_line, shell_word};
use crate::model::{End, Result};
use crate::run::process::Tree;

const IMPORT_LIMIT: Duration = Duration::from_secs(600);

pub(super) struct ForkServer {
    socket: PathBuf,
    _interpreter: Tree,
    _scratch: Scratch,
}

/// Why runs of `command` cannot be forked, if that shows before it is started.
pub(super) fn obstacle(command: &[OsString]) -> Option<String> {
    let program = Path::new(&command[0]).file_name().unwrap_or_default();
    (!is_interpreter(program.as_bytes())).then(|| {
        format!(
            "the command starts {}, and not `python SCRIPT` or `python -m MODULE`",
            shell_word(program)
        )
    })
}

impl ForkServer {
    /// Asks the interpreter that `state` is for to import `modules`, has `start` start it, and waits
    /// until it has. The inner error says why its runs cannot be forked.
    pub fn start(
        modules: &[String],
        scratch: Scratch,
        state: &State,
        start: impl FnOnce() -> Result<Tree>,
    ) -> Result<Result<Self, String>> {
        let socket = scratch.shared_folder().join("forks");
        state.leave_message(
            START,
            &[socket.as_os_str().as_bytes(), modules.join(",").as_bytes()].join(&0),
        );
        let mut interpreter = start()?;
        let has_answered = |tree: &Tree| state.message(ANSWER).is_some() || tree.end().is_some();
        interpreter.pump(None, Instant::now() + IMPORT_LIMIT, has_answered)?;
        Ok(match (state.message(ANSWER), interpreter.end()) {
            (Some(why), _) if !why.is_empty() => Err(one_line(&String::from_utf8_lossy(&why), 400)),
            (Some(_), _) => Ok(Self {
                socket,
                _interpreter: interpreter,
                _scratch: scratch,
            }),
            (None, Some(End::Exited(0))) => Err(
                "the command did not start a script or a module on CPython 3.10 to 3.14".to_owned(),
            ),
            (None, end) => Err(format!(
                "the imports did not finish ({})",
                end.unwrap_or(End::TimedOut)
            )),
        })
    }

    /// Starts a run that has the arguments and the variables of `command`, and reads `input`.
    pub fn fork(&self, command: &Command, input: Option<&Path>, state: &State) -> io::Result<Tree> {
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
        let words = [OsStr::new(""), command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let fields = Vec::from_iter(variables.chain(words.map(OsStr::to_owned)));
        state.leave_message(COMMAND, fields.join(OsStr::new("\0")).as_bytes());
        Tree::fork_at(
            &self.socket,
            &std::path::absolute(input.unwrap_or("/dev/null".as_ref()))?,
            state,
        )
    }
}
