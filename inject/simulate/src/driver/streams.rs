//! Streams, events and captured graphs.

use crate::abi::{Handle, Out, functions};
use crate::device::{Machine, in_context, with};
use crate::errors::{INVALID_VALUE, NOT_SUPPORTED, Result, status};
use crate::notes;

fn create_stream(out: &Out<Handle>, flags: u32, priority: i32) -> Result {
    out.required()?;
    in_context(|machine, context| out.set(machine.create_stream(context, flags, priority)))
}

fn instantiate(out: &Out<Handle>, graph: Handle) -> Result {
    out.required()?;
    in_context(|machine, _| out.set(machine.instantiate(graph)?))
}

/// A call that gives something back does so even though it reports a kernel's fault.
fn destroy(call: impl FnOnce(&mut Machine) -> Result) -> Result {
    with(|machine| call(machine).and(machine.healthy()))
}

/// Runs a host function at once, since a program may wait for it without asking the driver.
pub fn call_on_host(function: &str, stream: Handle, call: Option<impl FnOnce()>) -> Result {
    let call = call.ok_or(INVALID_VALUE)?;
    if in_context(|machine, _| machine.capture_status(stream))?.0 != 0 {
        notes::unsupported(&format!("{function} (in a capture)"));
        return Err(NOT_SUPPORTED);
    }
    in_context(|machine, _| machine.wait(Some(stream))).map(|()| call())
}

pub type HostFunction = Option<extern "C" fn(Handle)>;
pub type Callback = Option<extern "C" fn(Handle, i32, Handle)>;

functions! { status;
    cuStreamCreate(out: Out<Handle>, flags: u32) => create_stream(&out, flags, 0);
    cuStreamCreateWithPriority(out: Out<Handle>, flags: u32, priority: i32) => create_stream(&out, flags, priority);
    cuStreamDestroy | cuStreamDestroy_v2(stream: Handle) => destroy(|machine| machine.destroy_stream(stream));
    cuStreamGetFlags(stream: Handle, out: Out<u32>) => in_context(|machine, context| out.set(machine.stream(stream, context)?.flags));
    cuStreamGetPriority(stream: Handle, out: Out<i32>) => in_context(|machine, context| out.set(machine.stream(stream, context)?.priority));
    cuStreamGetCtx(stream: Handle, out: Out<Handle>) => in_context(|machine, context| out.set(machine.stream(stream, context)?.context.handle));
    cuStreamSynchronize(stream: Handle) => in_context(|machine, _| machine.wait(Some(stream)));
    cuStreamQuery(stream: Handle) => in_context(|machine, _| machine.poll(stream));
    cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) => in_context(|machine, _| machine.make_stream_wait(stream, event));
    cuLaunchHostFunc(stream: Handle, function: HostFunction, data: Handle) => call_on_host("cuLaunchHostFunc", stream, function.map(|function| move || function(data)));
    cuStreamAddCallback(stream: Handle, function: Callback, data: Handle) => call_on_host("cuStreamAddCallback", stream, function.map(|function| move || function(stream, 0, data)));

    cuEventCreate(out: Out<Handle>, flags: u32) => out.required().and_then(|()| in_context(|machine, _| out.set(machine.create_event(flags))));
    cuEventDestroy | cuEventDestroy_v2(event: Handle) => destroy(|machine| machine.destroy_event(event));
    cuEventRecord(event: Handle, stream: Handle) => in_context(|machine, _| machine.record_event(event, stream));
    cuEventRecordWithFlags(event: Handle, stream: Handle, _flags: u32) => in_context(|machine, _| machine.record_event(event, stream));
    cuEventSynchronize(event: Handle) => with(|machine| machine.wait_for_event(event));
    cuEventQuery(event: Handle) => with(|machine| machine.poll_event(event));
    cuEventElapsedTime | cuEventElapsedTime_v2(out: Out<f32>, start: Handle, end: Handle) => with(|machine| out.set(machine.milliseconds_between([start, end])?));

    cuStreamBeginCapture_v2(stream: Handle, _mode: i32) => in_context(|machine, _| machine.begin_capture(stream));
    cuStreamEndCapture(stream: Handle, out: Out<Handle>) => {
        out.set(0)?;
        with(|machine| out.set(machine.end_capture(stream)?).and(machine.healthy()))
    };
    cuStreamIsCapturing(stream: Handle, out: Out<i32>) => in_context(|machine, _| out.set(machine.capture_status(stream)?.0));
    cuGraphInstantiate | cuGraphInstantiate_v2(out: Out<Handle>, graph: Handle) => instantiate(&out, graph);
    cuGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, _flags: u64) => instantiate(&out, graph);
    cuGraphExecUpdate_v2(executable: Handle, graph: Handle, out: Out<[usize; 3]>) => in_context(|machine, _| machine.update_graph(executable, graph)).and_then(|()| out.set([0; 3]));
    cuGraphLaunch(executable: Handle, stream: Handle) => in_context(|machine, _| machine.launch_graph(executable, stream));
    cuGraphDestroy | cuGraphExecDestroy(graph: Handle) => destroy(|machine| machine.destroy_graph(graph));
}
