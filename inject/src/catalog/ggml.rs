//! The ggml functions through which every back end allocates, computes and hands back results.

use faultsweep_classifier::Class;

use super::Ability::{Corrupt, Defer, Drop, FailAfter};
use super::{Function, Native};

const ALLOC_FAILED: &Native = &Native::new("GGML_STATUS_ALLOC_FAILED", -2, Class::OutOfMemory);
const FAILED: &Native = &Native::new("GGML_STATUS_FAILED", -1, Class::Failed);

const fn compute(name: &'static str) -> Function {
    Function::new(name, &[ALLOC_FAILED, FAILED]).able(&[FailAfter, Defer, Drop])
}

// The allocators return null, which their callers read as `GGML_STATUS_ALLOC_FAILED`.
pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("ggml_backend_buft_alloc_buffer", &[ALLOC_FAILED])
        .alias(&["ggml_backend_buft_alloc_buffer_n"]),
    Function::new("ggml_backend_dev_buffer_from_host_ptr", &[ALLOC_FAILED]),
    compute("ggml_backend_graph_compute_async"),
    compute("ggml_graph_compute"),
    Function::new("ggml_backend_tensor_get", &[])
        .alias(&["ggml_backend_tensor_get_2d", "ggml_backend_tensor_get_n"])
        .able(&[Drop, Corrupt]),
    Function::new("ggml_backend_tensor_get_async", &[])
        .alias(&["ggml_backend_tensor_get_2d_async"])
        .able(&[Drop, Corrupt]),
];
