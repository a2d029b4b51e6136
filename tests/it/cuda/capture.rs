//! A loss during stream capture, when the hooks may not wait.

use crate::rig::both_print;

/// Defines `end_unhooked(stream)`, which gives what the driver itself says of the capture, and some objects.
const PRELUDE: &str = "
def end_unhooked(stream):
    dlsym = ctypes.CDLL('libc.so.6').dlsym
    dlsym.restype = c_void_p
    end = dlsym(c_void_p(LIBRARY._handle), b'cuStreamEndCapture' if CUDA else b'hipStreamEndCapture')
    return invoke(ctypes.CFUNCTYPE(c_int)(end), stream, byref(c_uint64()))
x, stream, out = data(1, 2), new('StreamCreate', 0), new('pinned', 8, 0)
";

#[test]
fn a_loss_does_not_invalidate_a_capture() {
    let script = "print(call('capture', stream, 0), double(x, stream), end_unhooked(stream))";
    both_print(
        "--fault {launch}=device_lost",
        &format!("{PRELUDE}{script}"),
        "0 700 0",
    );
}

/// The simulated drivers run queued work at a free, so work that was left would write its result.
#[test]
fn a_loss_during_a_capture_takes_back_the_work_before_it() {
    let script = "copy(out, x, stream=stream)
print(call('capture', stream, 0), double(x, stream), really_busy(), call('free', x), list(at(out)))";
    both_print(
        "--fault {launch}=device_lost",
        &format!("{PRELUDE}{script}"),
        "0 700 False 700 [0.0, 0.0]",
    );
}

#[test]
fn a_failed_attempt_to_end_another_capture_leaves_this_one_open() {
    let script = "other = new('StreamCreate', 0)
print(call('capture', stream, 0), call('StreamEndCapture', other, byref(c_uint64())), double(x, stream), end_unhooked(stream))";
    both_print("--serialize", &format!("{PRELUDE}{script}"), "0 401 0 0");
}
