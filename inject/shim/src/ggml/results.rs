//! Copies of tensors to the host, where results can go wrong in silence.

use std::collections::VecDeque;
use std::ffi::c_int;

use faultsweep_inject::{Action, Api, Call, Corruption, Effect, FunctionId};
use faultsweep_interpose::fork::Mutex;
use faultsweep_interpose::ggml::{Device, Handle, Intercepted};

use super::enter;
use crate::device::decide;

/// `ggml_type`'s F32, F16, F64 and BF16. A tensor begins with its type.
const FLOAT_TYPES: [c_int; 4] = [0, 1, 28, 30];

/// The latest result of each of a few sizes, kept only for a `stale` rule.
static PREVIOUS: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());
const SIZES_KEPT: usize = 8;

/// Swaps `result` for the one of its size that came before it.
fn exchange(result: &[u8]) -> Option<Vec<u8>> {
    let mut kept = PREVIOUS.lock();
    let previous = kept
        .iter()
        .position(|old| old.len() == result.len())
        .and_then(|at| kept.remove(at));
    kept.truncate(SIZES_KEPT - 1);
    kept.push_front(result.to_vec());
    previous
}

/// What one call reads.
struct TensorRead {
    /// All the bytes that it copies.
    total: usize,
    /// The piece that a corruption changes: the whole, or else the first row or tensor.
    tensor: Handle,
    data: Handle,
    size: usize,
}

impl TensorRead {
    /// From the arguments `tensor, data, offset, size`, which start at `first`.
    fn plain(real: &Intercepted, first: usize) -> Self {
        let (tensor, data, size) = (
            real.handle(first),
            real.handle(first + 1),
            real.size(first + 3),
        );
        Self {
            total: size,
            tensor,
            data,
            size,
        }
    }

    /// From those arguments, followed by the number of rows.
    fn rows(real: &Intercepted, first: usize) -> Self {
        let row = Self::plain(real, first);
        let total = row.size.saturating_mul(real.size(first + 4));
        Self { total, ..row }
    }

    /// From the arrays of tensors and of sizes at these arguments, whose length is the sixth.
    /// `data` gives the place of one tensor's bytes.
    fn many(
        real: &Intercepted,
        [tensors, sizes]: [usize; 2],
        data: impl Fn(usize) -> Handle,
    ) -> Self {
        let sizes = (0..real.size(5)).map(|index| (index, element(real, sizes, index)));
        let first = sizes.clone().find(|&(_, size)| size > 0);
        Self {
            total: sizes.map(|(_, size)| size).fold(0, usize::saturating_add),
            tensor: first.map_or(0, |(index, _)| element(real, tensors, index)) as Handle,
            data: first.map(|(index, _)| data(index)).unwrap_or_default(),
            size: first.map_or(0, |(_, size)| size),
        }
    }
}

/// An element of the array of sizes or pointers that is the argument `array`.
fn element(real: &Intercepted, array: usize, index: usize) -> usize {
    // SAFETY: each caller names such an array, and an index below its length.
    unsafe { *real.handle(array).cast::<usize>().add(index) }
}

/// Makes the copy. That of a `backend` is done only once the back end has been waited for.
#[inline]
fn copy(real: &Intercepted, read: TensorRead, backend: Option<Handle>) -> usize {
    const BLOCKING: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_tensor_get");
    const QUEUED: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_tensor_get_async");
    let Some((injector, _inside)) = enter().filter(|_| read.total > 0) else {
        return real.forward();
    };
    let library = real.library;
    let call = backend.map_or(Call::new(BLOCKING), |backend| {
        let device = library.identify_backend(backend);
        Call::new(QUEUED).on(device.map_or(0, Device::number))
    });
    let call = call.sized(read.total as u64);
    let decision = decide(injector, &call);
    if decision.action == Action::Drop {
        return 0;
    }
    real.forward();
    let remember = injector
        .rules()
        .any(|rule| rule.fault.effect == Effect::Corrupt(Corruption::Stale));
    if !remember && decision.action == Action::Proceed {
        return 0;
    }
    backend.inspect(|&backend| library.synchronize(backend));
    // SAFETY: the copy has ended, so the bytes are initialised, and the program has yet to get them back.
    let (result, kind) = unsafe {
        (
            std::slice::from_raw_parts_mut(read.data.cast(), read.size),
            *read.tensor.cast::<c_int>(),
        )
    };
    let previous = remember
        .then(|| exchange(result))
        .flatten()
        .unwrap_or_default();
    if let Action::Corrupt(corruption) = decision.action
        && (corruption != Corruption::Nan || FLOAT_TYPES.contains(&kind))
        && corruption.apply(result, &previous, decision.firing.seed)
    {
        injector.delivered(decision.firing);
    }
    0
}

// A buffer's entries take the buffer first, and a back end's functions the back end.

pub(super) fn get(real: &Intercepted) -> usize {
    copy(real, TensorRead::plain(real, 0), None)
}

pub(super) fn get_from_buffer(real: &Intercepted) -> usize {
    copy(real, TensorRead::plain(real, 1), None)
}

pub(super) fn get_async(real: &Intercepted) -> usize {
    copy(real, TensorRead::plain(real, 1), Some(real.handle(0)))
}

pub(super) fn get_2d(real: &Intercepted) -> usize {
    copy(real, TensorRead::rows(real, 0), None)
}

pub(super) fn get_2d_from_buffer(real: &Intercepted) -> usize {
    copy(real, TensorRead::rows(real, 1), None)
}

pub(super) fn get_2d_async(real: &Intercepted) -> usize {
    copy(real, TensorRead::rows(real, 1), Some(real.handle(0)))
}

/// `ggml_backend_tensor_get_n(tensors, data, offsets, sizes, data_offsets, count)`
pub(super) fn get_many(real: &Intercepted) -> usize {
    let data = |index| real.handle(1).wrapping_byte_add(element(real, 4, index));
    copy(real, TensorRead::many(real, [0, 3], data), None)
}

/// `get_tensor_n(buffer, tensors, data, offsets, sizes, count)`
pub(super) fn get_many_from_buffer(real: &Intercepted) -> usize {
    let data = |index| element(real, 2, index) as Handle;
    copy(real, TensorRead::many(real, [1, 4], data), None)
}
