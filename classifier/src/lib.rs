//! Maps tokens, driver codes and logs to one failure class and status.
//!
//! A back end that turns errors into statuses by matching its driver's names breaks on the day its
//! own pool refuses first, in other words. Here a refusal carries a [`Token`], a driver's failure
//! a [`Code`], and both come out as one [`Class`]:
//!
//! ```
//! use faultsweep_classifier::{Status, classify};
//!
//! for failure in [
//!     "refused: the arena needs 4096 bytes, but the pool has 1048 left (POOL_EXHAUSTED)",
//!     "vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
//!     "CUDA error: out of memory",
//! ] {
//!     assert_eq!(classify(failure).status(), Status::AllocFailed);
//! }
//! ```
//!
//! | You have | Call |
//! |---|---|
//! | the messages of a failure | [`classify`] |
//! | an error value | [`classify_error`] |
//! | a number and its API | [`classify_code`] |
//! | a log, which may show no failure | [`scan`] or [`scan_text`] |
//! | a log, and want the failing line and the memory that ran out | [`diagnose`] |
//!
//! The features `ash` and `cudarc` let those crates' errors classify by their codes, and convert
//! into [`Class`] and [`Status`]. The feature `serde` covers the results.

mod buckets;
mod class;
mod classification;
mod code;
mod error;
mod in_place;
mod input;
mod line;
mod packed;
mod scan;
mod token;

pub use class::{Class, Retry, Status};
pub use classification::{Classification, Evidence, Level};
pub use code::{Api, Code, classify_code};
pub use error::classify_error;
pub use input::decode;
pub use line::stated_status;
pub use scan::{Diagnosis, LogLine, Memory, classify, classify_bytes, diagnose, scan, scan_text};
pub use token::Token;
