//! Answers a rule's `in=`: whether a function with a matching name is on a call's stack.

use std::sync::LazyLock;

use parking_lot::Mutex;
use wildmatch::WildMatch;

use crate::stack::CallStack;
use crate::{State, Symbolizer};

/// Makes what [`is_on_stack`] shares between threads, so that no thread has to wait for that.
pub(crate) fn prepare() {
    LazyLock::force(&SYMBOLIZER);
}

static SYMBOLIZER: LazyLock<Mutex<Symbolizer>> = LazyLock::new(Mutex::default);

/// Reading symbols is slow, so `state` keeps the answer for each site. Nothing here waits for a lock,
/// whose holder might not exist after a fork.
pub(crate) fn is_on_stack(state: &State, stack: &CallStack, glob: &WildMatch) -> bool {
    state.remembered(stack.id(), glob.pattern_chars(), || {
        let search = |symbolizer: &mut Symbolizer| {
            stack.raw_frames().any(|frame| {
                let mut names = symbolizer
                    .resolve(&frame)
                    .iter()
                    .filter_map(|symbol| symbol.name.as_deref());
                names.any(|name| glob.matches(name))
            })
        };
        match SYMBOLIZER.try_lock() {
            Some(mut shared) => search(&mut shared),
            None => search(&mut Symbolizer::default()),
        }
    })
}
