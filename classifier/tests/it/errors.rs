//! Error values and their sources.

use std::error::Error;
use std::io;

use faultsweep_classifier::{Class, classify_error};

#[derive(Debug, thiserror::Error)]
#[error("the step did not run")]
struct Step(#[source] Box<dyn Error + Send + Sync>);

fn nested(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Step {
    Step(Box::new(io::Error::other(Step(cause.into()))))
}

#[test]
fn the_cause_is_found_down_the_chain() {
    let found = classify_error(&nested("no room (POOL_EXHAUSTED)"));
    assert_eq!(found.class(), Class::OutOfMemory);
    assert_eq!(found.evidence().unwrap().line, 4);
    assert_eq!(
        classify_error(&nested("all is well")).class(),
        Class::Failed
    );
}

#[test]
fn an_io_error_counts_by_its_code_or_kind() {
    let no_memory = io::Error::from_raw_os_error(if cfg!(windows) { 8 } else { 12 });
    for (error, class) in [
        (no_memory, Class::OutOfMemory),
        (
            io::Error::new(io::ErrorKind::OutOfMemory, "skipping the rest"),
            Class::OutOfMemory,
        ),
        (
            io::Error::new(io::ErrorKind::Unsupported, "not here"),
            Class::Unsupported,
        ),
        (io::ErrorKind::ConnectionRefused.into(), Class::Failed),
    ] {
        assert_eq!(classify_error(&nested(error)).class(), class);
    }
}

#[test]
fn a_failed_reservation_is_out_of_memory() {
    let error = Vec::<u8>::new()
        .try_reserve(isize::MAX as usize)
        .unwrap_err();
    assert_eq!(classify_error(&error).class(), Class::OutOfMemory);
}

#[test]
fn a_chain_that_loops_ends() {
    #[derive(Debug)]
    struct Loop;

    impl std::fmt::Display for Loop {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("again")
        }
    }

    impl Error for Loop {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }

    assert_eq!(classify_error(&Loop).class(), Class::Failed);
}

#[cfg(feature = "ash")]
#[test]
fn every_ash_error_classifies_by_value_and_in_print() {
    use faultsweep_classifier::{Api, Status, scan_text};

    for code in Api::Vulkan.codes().filter(|code| code.value < 0) {
        let error = ash::vk::Result::from_raw(code.value.try_into().unwrap());
        assert_eq!(Class::from(error), code.class);
        assert_eq!(classify_error(&nested(error)).class(), code.class);
        for text in [format!("{error}"), format!("Error: {error:?}")] {
            assert_eq!(scan_text(&text).class(), code.class, "{text}");
        }
    }
    assert_eq!(Status::from(ash::vk::Result::TIMEOUT), Status::Failed);
}

#[cfg(feature = "cudarc")]
#[test]
fn cudarc_errors_classify_without_a_driver() {
    use cudarc::driver::{DriverError, sys::CUresult};
    use cudarc::runtime::{result::RuntimeError, sys::cudaError};
    use faultsweep_classifier::Status;

    let error = DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    assert_eq!(Status::from(error), Status::AllocFailed);
    assert_eq!(classify_error(&nested(error)).class(), Class::OutOfMemory);
    let error = RuntimeError(cudaError::cudaErrorIllegalAddress);
    assert_eq!(classify_error(&nested(error)).class(), Class::DeviceLost);
}

#[cfg(feature = "serde")]
#[test]
fn a_classification_survives_json() {
    let found = faultsweep_classifier::scan_text("\nhipErrorNoDevice");
    let json = serde_json::to_value(&found).unwrap();
    let evidence = serde_json::json!({"level": "code", "text": "hipErrorNoDevice", "line": 2});
    let expected = serde_json::json!({"class": "unavailable", "status": "failed", "evidence": evidence, "hint": null});
    assert_eq!(json, expected);
    assert_eq!(serde_json::from_value(json).ok(), Some(found));
}
