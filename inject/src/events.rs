//! The event log: one JSON object a line, appended by every process of a run.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use crate::{Call, Injector, SiteId};

const FORMAT: u32 = 1;

/// The keys that describe a call.
pub(crate) fn describe(call: &Call, site: Option<SiteId>) -> Value {
    json!({
        "api": <&str>::from(call.function.api()),
        "function": call.function.get().name,
        "label": (!call.label.is_empty()).then_some(call.label),
        "site": site.map(|site| site.to_string()),
        "bytes": call.bytes,
        "device": call.device,
    })
}

impl Injector {
    /// Logs an event, if the run keeps a log. `keys` gives a JSON object.
    pub(crate) fn log(&self, event: &str, keys: impl FnOnce() -> Value) {
        let Some(path) = &self.setup().events else {
            return;
        };
        let mut line = keys();
        line["format"] = FORMAT.into();
        line["event"] = event.into();
        line["time_us"] = self.state().elapsed_us().into();
        line["pid"] = std::process::id().into();
        // Opened anew each time: the program may close a descriptor of ours and reuse its number.
        let file = File::options().append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()))
        {
            self.state().note_problem(&format!(
                "cannot write to {}, the event log: {error}",
                path.display()
            ));
        }
    }
}
