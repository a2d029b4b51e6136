//! What the runner says to an interpreter from which each run is forked, and what that answers.
//!
//! Each message is in the state of the process that it is for. Only the path of a new run's state goes
//! over the interpreter's socket, in a line. That connection then becomes the socket of the run's
//! [reaper](crate::reaper), which first sends its own process id.

/// For the interpreter: the path at which to listen, a zero byte, and the modules joined by commas.
pub const START: u8 = 200;
/// The process that has taken that on. Any that it starts must not.
pub const TAKEN_BY: u8 = 201;
/// From the interpreter: why a fork would be unsafe, or nothing once it listens.
pub const ANSWER: u8 = 202;
/// For a run: the paths of its three standard streams, joined by zero bytes.
pub const STREAMS: u8 = 203;
/// For a run: its variables as `NAME=VALUE`, an empty field, and its command, all joined by zero bytes.
pub const COMMAND: u8 = 204;
