//! The known messages, as phrases in the language of [`pattern`](super::pattern).

mod availability;
mod loss;
mod memory;
mod request;

use super::survey::Grade::{Broad, Exact, Generic, Topic, Vague};
use super::survey::Meaning::{self, Cause};
use crate::Class::{DeviceLost, InvalidArgument, OutOfMemory, Unavailable, Unsupported};

pub(super) const GROUPS: &[(Meaning, &[&str])] = &[
    (Cause(OutOfMemory, Exact), memory::EXACT),
    (Cause(OutOfMemory, Broad), memory::BROAD),
    (Cause(OutOfMemory, Vague), memory::VAGUE),
    (Cause(OutOfMemory, Topic), memory::TOPIC),
    (Cause(DeviceLost, Exact), loss::EXACT),
    (Cause(Unavailable, Exact), availability::EXACT),
    (Cause(Unavailable, Broad), availability::BROAD),
    (Cause(Unavailable, Vague), availability::VAGUE),
    (Cause(Unavailable, Topic), availability::TOPIC),
    (Cause(Unsupported, Exact), request::UNSUPPORTED),
    (Cause(Unsupported, Vague), request::VAGUELY_UNSUPPORTED),
    (Cause(Unsupported, Topic), request::UNSUPPORTED_TOPIC),
    (Cause(InvalidArgument, Topic), request::INVALID_TOPIC),
    (
        Cause(InvalidArgument, Generic),
        &["invalid argument", "api usage error"],
    ),
    (Cause(InvalidArgument, Exact), request::INVALID),
    (Cause(InvalidArgument, Vague), request::VAGUELY_INVALID),
];
