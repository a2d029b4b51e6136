//! Streams, events and captured graphs.

use std::cell::Cell;

use super::{finish, giving_back, hooked, on_device};
use crate::abi::{Handle, Out, functions};
use crate::device::in_context;
use crate::driver::streams::{
    Callback, HostFunction, call_on_host, cuEventElapsedTime, cuGraphDestroy, cuGraphExecUpdate_v2,
    cuStreamGetFlags, cuStreamGetPriority, cuStreamIsCapturing,
};
use crate::errors::{NOT_SUPPORTED, Result, check};
use crate::notes;

thread_local!(static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) });

/// `lists` are the answers that describe the capture's last nodes. A graph here has no nodes to show.
fn capture_info(
    stream: Handle,
    status: &Out<i32>,
    id: &Out<usize>,
    graph: &Out<Handle>,
    lists: &[Out<usize>],
) -> Result {
    on_device(|| {
        let (state, handle) = in_context(|machine, _| machine.capture_status(stream))?;
        id.set_optional(handle);
        graph.set_optional(handle);
        lists.iter().for_each(|list| list.set_optional(0));
        status.set(state)
    })
}

functions! { finish;
    cudaStreamCreate(out: Out<Handle>) => on_device(|| hooked!(streams::cuStreamCreate(out, 0)));
    cudaStreamCreateWithFlags(out: Out<Handle>, flags: u32) => on_device(|| hooked!(streams::cuStreamCreate(out, flags)));
    cudaStreamCreateWithPriority(out: Out<Handle>, flags: u32, priority: i32) => on_device(|| hooked!(streams::cuStreamCreateWithPriority(out, flags, priority)));
    cudaStreamDestroy(stream: Handle) => giving_back(|| hooked!(streams::cuStreamDestroy_v2(stream)));
    cudaStreamGetFlags(stream: Handle, out: Out<u32>) => on_device(|| check(cuStreamGetFlags(stream, out)));
    cudaStreamGetPriority(stream: Handle, out: Out<i32>) => on_device(|| check(cuStreamGetPriority(stream, out)));
    cudaStreamSynchronize(stream: Handle) => on_device(|| hooked!(streams::cuStreamSynchronize(stream)));
    cudaStreamQuery(stream: Handle) => on_device(|| hooked!(streams::cuStreamQuery(stream)));
    cudaStreamWaitEvent(stream: Handle, event: Handle, flags: u32) => on_device(|| hooked!(streams::cuStreamWaitEvent(stream, event, flags)));
    cudaLaunchHostFunc(stream: Handle, function: HostFunction, data: Handle) =>
        on_device(|| call_on_host("cudaLaunchHostFunc", stream, function.map(|function| move || function(data))));
    cudaStreamAddCallback(stream: Handle, function: Callback, data: Handle) =>
        on_device(|| call_on_host("cudaStreamAddCallback", stream, function.map(|function| move || function(stream, 0, data))));

    cudaEventCreate(out: Out<Handle>) => on_device(|| hooked!(streams::cuEventCreate(out, 0)));
    cudaEventCreateWithFlags(out: Out<Handle>, flags: u32) => on_device(|| hooked!(streams::cuEventCreate(out, flags)));
    cudaEventDestroy(event: Handle) => giving_back(|| hooked!(streams::cuEventDestroy_v2(event)));
    cudaEventRecord(event: Handle, stream: Handle) => on_device(|| hooked!(streams::cuEventRecord(event, stream)));
    cudaEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) => on_device(|| hooked!(streams::cuEventRecordWithFlags(event, stream, flags)));
    cudaEventSynchronize(event: Handle) => on_device(|| hooked!(streams::cuEventSynchronize(event)));
    cudaEventQuery(event: Handle) => on_device(|| hooked!(streams::cuEventQuery(event)));
    cudaEventElapsedTime | cudaEventElapsedTime_v2(out: Out<f32>, start: Handle, end: Handle) => on_device(|| check(cuEventElapsedTime(out, start, end)));

    cudaStreamBeginCapture(stream: Handle, mode: i32) => on_device(|| hooked!(streams::cuStreamBeginCapture_v2(stream, mode)));
    cudaStreamEndCapture(stream: Handle, out: Out<Handle>) => giving_back(|| hooked!(streams::cuStreamEndCapture(stream, out)));
    cudaStreamIsCapturing(stream: Handle, out: Out<i32>) => on_device(|| check(cuStreamIsCapturing(stream, out)));
    cudaStreamGetCaptureInfo_v2(stream: Handle, status: Out<i32>, id: Out<usize>, graph: Out<Handle>, nodes: Out<usize>, count: Out<usize>) =>
        capture_info(stream, &status, &id, &graph, &[nodes, count]);
    cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_v3(stream: Handle, status: Out<i32>, id: Out<usize>, graph: Out<Handle>, nodes: Out<usize>, edges: Out<usize>, count: Out<usize>) =>
        capture_info(stream, &status, &id, &graph, &[nodes, edges, count]);
    cudaThreadExchangeStreamCaptureMode(mode: Out<i32>) => mode.set(CAPTURE_MODE.replace(mode.get()?));

    cudaGraphInstantiate | cudaGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, flags: u64) => on_device(|| hooked!(streams::cuGraphInstantiateWithFlags(out, graph, flags)));
    cudaGraphExecUpdate(executable: Handle, graph: Handle, out: Out<[usize; 3]>) => on_device(|| check(cuGraphExecUpdate_v2(executable, graph, out)));
    cudaGraphLaunch(executable: Handle, stream: Handle) => on_device(|| hooked!(streams::cuGraphLaunch(executable, stream)));
    cudaGraphDestroy | cudaGraphExecDestroy(graph: Handle) => giving_back(|| check(cuGraphDestroy(graph)));
    cudaGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) => on_device(|| {
        if nodes.required().is_ok() {
            notes::unsupported("cudaGraphGetNodes (for more than their number)");
            return Err(NOT_SUPPORTED);
        }
        in_context(|machine, _| count.set(machine.graph(graph)?.len()))
    });
}
