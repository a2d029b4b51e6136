//! How a relayed function is handed out by `dlsym`.

use std::ffi::c_void;

use faultsweep_interpose::{LookUp, loaded};

use super::trampoline::Trampoline;

impl Trampoline {
    /// What `dlsym` must return for one of this trampoline's names, if the real one would not do.
    /// Outside a run, a library's own function is left as it is.
    pub fn answer(&self, look_up: LookUp, in_run: bool) -> Option<*const c_void> {
        if !look_up.is_special() {
            let found = look_up.real();
            if !loaded::is_ours(found) {
                return (in_run && !found.is_null()).then(|| self.hook_for(found).cast_const());
            }
        }
        match loaded::anywhere(look_up.name()) {
            Some(_) => None,
            None => look_up.hide_export(),
        }
    }
}
