//! The status trail: what each layer between a fault and the caller returned.

use faultsweep_classifier::Status;
use faultsweep_inject::state::Layer;
use serde::{Deserialize, Serialize};

/// What one function returned after a trial's fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrailStep {
    /// One of ggml's compute functions, or an engine's entry point.
    pub function: String,
    /// Its result, in that function's own numbers.
    pub returned: i32,
}

impl TrailStep {
    pub(crate) fn of(&(layer, returned): &(Layer, i32)) -> Self {
        let function = <&str>::from(layer).to_owned();
        Self { function, returned }
    }

    /// Whether the function is one of ggml's, which all return a `ggml_status`.
    pub(crate) fn is_ggml(&self) -> bool {
        self.function.starts_with("ggml_")
    }

    /// The status that the number stands for. `None` for one that blames the request, such as
    /// `llama_decode`'s -1 for an invalid batch.
    pub(crate) fn status(&self) -> Option<Status> {
        match self.returned {
            0 => Some(Status::Success),
            returned if self.is_ggml() => Status::from_ggml(returned),
            returned if self.function.starts_with("llama_") => Status::from_llama_decode(returned),
            // whisper's numbers say which stage failed, and never why.
            _ => Some(Status::Failed),
        }
    }
}
