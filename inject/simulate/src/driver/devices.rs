//! Devices and contexts.

use crate::abi::{Handle, Out, functions};
use crate::device::{
    self, COMPUTE_CAPABILITY, current_context, in_context, pop_context, push_context, set_context,
    with,
};
use crate::errors::{Result, status};

fn create_context(out: &Out<Handle>, ordinal: i32) -> Result {
    out.required()?;
    with(|machine| out.set(machine.create_context(machine.device(ordinal)?)))
}

fn device_of(out: &Out<i32>, context: Handle) -> Result {
    let context = if context == 0 {
        current_context()
    } else {
        context
    };
    with(|machine| out.set(machine.context(context)?.device as i32))
}

functions! { status;
    cuDeviceGetCount(out: Out<i32>) => with(|machine| out.set(machine.devices.len() as i32));
    cuDeviceGet(out: Out<i32>, ordinal: i32) => with(|machine| out.set(machine.device(ordinal)? as i32));
    cuDeviceGetName(out: Out<u8>, room: i32, ordinal: i32) => with(|machine| out.set_text(&machine.describe(ordinal)?.name(), room));
    cuDeviceGetUuid | cuDeviceGetUuid_v2(out: Out<[u8; 16]>, ordinal: i32) => with(|machine| out.set(machine.describe(ordinal)?.uuid()));
    cuDeviceGetPCIBusId(out: Out<u8>, room: i32, ordinal: i32) => with(|machine| out.set_text(&machine.describe(ordinal)?.bus_id(), room));
    cuDeviceGetAttribute(out: Out<i32>, attribute: i32, ordinal: i32) => with(|machine| out.set(device::attribute(machine.describe(ordinal)?, attribute)?));
    cuDeviceTotalMem_v2(out: Out<usize>, ordinal: i32) => with(|machine| out.set(machine.describe(ordinal)?.card.bytes));
    cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, ordinal: i32) =>
        with(|machine| machine.device(ordinal)).and_then(|_| major.set(COMPUTE_CAPABILITY.0).and(minor.set(COMPUTE_CAPABILITY.1)));
    cuDeviceCanAccessPeer(out: Out<i32>, ordinal: i32, peer: i32) => with(|machine| machine.device(ordinal).and(machine.device(peer))).and_then(|_| out.set(0));

    cuDevicePrimaryCtxRetain(out: Out<Handle>, ordinal: i32) => out.required().and_then(|()| with(|machine| out.set(machine.retain_primary(machine.device(ordinal)?))));
    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(ordinal: i32) => with(|machine| machine.release_primary(machine.device(ordinal)?));
    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(ordinal: i32) => with(|machine| machine.device(ordinal).map(|device| machine.reset_primary(device)));
    cuDevicePrimaryCtxGetState(ordinal: i32, flags: Out<u32>, active: Out<i32>) =>
        with(|machine| active.set(machine.is_primary_active(machine.device(ordinal)?).into()).and_then(|()| flags.set(0)));
    // The flags say how a thread waits, and nothing here takes time.
    cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2(ordinal: i32) => with(|machine| machine.device(ordinal).map(drop));

    cuCtxCreate_v2(out: Out<Handle>, _flags: u32, ordinal: i32) => create_context(&out, ordinal);
    cuCtxCreate_v3(out: Out<Handle>, _affinity: Handle, _count: i32, _flags: u32, ordinal: i32) => create_context(&out, ordinal);
    cuCtxCreate_v4(out: Out<Handle>, _options: Handle, _flags: u32, ordinal: i32) => create_context(&out, ordinal);
    cuCtxDestroy | cuCtxDestroy_v2(context: Handle) => with(|machine| machine.destroy_context(context));
    cuCtxGetCurrent(out: Out<Handle>) => with(|_| out.set(current_context()));
    cuCtxSetCurrent(context: Handle) => with(|machine| if context == 0 { Ok(0) } else { machine.context(context).map(|own| own.handle) }).map(set_context);
    cuCtxPushCurrent | cuCtxPushCurrent_v2(context: Handle) => with(|machine| machine.context(context)).map(|own| push_context(own.handle));
    cuCtxPopCurrent | cuCtxPopCurrent_v2(out: Out<Handle>) => with(|_| pop_context()).map(|popped| out.set_optional(popped));
    cuCtxGetDevice(out: Out<i32>) => device_of(&out, 0);
    cuCtxGetDevice_v2(out: Out<i32>, context: Handle) => device_of(&out, context);
    cuCtxSynchronize | cuCtxSynchronize_v2() => in_context(|machine, _| machine.wait(None));
    cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) => in_context(|_, _| {
        least.set_optional(0);
        greatest.set_optional(-5);
        Ok(())
    });
}
