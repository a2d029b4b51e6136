//! Excuses a program that passes on what its library told it, where the library has lost the cause.

use std::sync::LazyLock;

use faultsweep_classifier::{Class, Code};
use faultsweep_inject::FunctionId;
use regex::Regex;

use crate::model::text::pattern;
use crate::model::{Finding, Frame, Site};

/// A library that turns a driver's error into a status of its own, often one that names no cause.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Library {
    Cublas,
    Cudnn,
}

impl Library {
    /// The libraries through which the program reached `site`.
    pub fn around(site: &Site) -> Vec<Self> {
        let is_in = |name: &str, frame: &Frame| {
            // The stand-in device has all of its libraries in the driver's file.
            let is_stand_in = frame.module.starts_with("libcuda.so")
                && frame
                    .symbol
                    .as_ref()
                    .is_some_and(|own| own.starts_with(name));
            is_stand_in
                || frame
                    .module
                    .strip_prefix("lib")
                    .is_some_and(|module| module.starts_with(name))
        };
        let all = [("cublas", Self::Cublas), ("cudnn", Self::Cudnn)].into_iter();
        all.filter(|(name, _)| site.frames.iter().any(|frame| is_in(name, frame)))
            .map(|(_, library)| library)
            .collect()
    }

    /// Whether the caller was told one of this library's failures, and no other cause.
    fn is_quoted_in(self, finding: &Finding) -> bool {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bCU(?:BLAS|DNN)_STATUS_\w+"));
        /// What `cublasGetStatusString` gives for the statuses that name no cause.
        const CUBLAS_MESSAGES: [&str; 4] = [
            "the library was not initialized",
            "an access to GPU memory space failed",
            "the function failed to launch on the GPU",
            "an internal operation failed",
        ];
        let text = finding.key_line.as_ref().unwrap_or(&finding.novel);
        let prefix = if self == Self::Cublas {
            "CUBLAS"
        } else {
            "CUDNN"
        };
        let names = NAME
            .find_iter(text)
            .map(|name| name.as_str())
            .filter(|name| name.starts_with(prefix));
        let has_message =
            self == Self::Cublas && CUBLAS_MESSAGES.iter().any(|message| text.contains(message));
        let mut classes = names
            .filter_map(Code::by_name)
            .map(|code| code.class)
            .chain(has_message.then_some(Class::Failed));
        classes.any(|class| class != Class::None && class == finding.class)
    }
}

/// Whether a caller that was not told `class` was told all that the program knew.
pub(super) fn passes_on(
    finding: &Finding,
    class: Class,
    function: Option<FunctionId>,
    mut libraries: impl Iterator<Item = Library>,
) -> bool {
    // A driver that does not start, for no reason that it names, leaves a program with no device.
    let is_failed_start =
        class == Class::Failed && function.is_some_and(|function| function.get().name == "cuInit");
    (is_failed_start && finding.class == Class::Unavailable)
        || libraries.any(|library| library.is_quoted_in(finding))
}
