//! Allocations, pools, virtual memory, and what an address points to.

use crate::abi::{Handle, In, Out, functions};
use crate::device::{GRANULARITY, Kind, Machine, Place, in_context, new_handle, with};
use crate::errors::{INVALID_VALUE, NOT_REGISTERED, NOT_SUPPORTED, OUT_OF_MEMORY, Result, status};
use crate::notes;

const PITCH_ALIGNMENT: usize = 512;

/// The start of a `CUmemAllocationProp` or a `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Properties {
    kind_and_handle_types: [i32; 2],
    location_kind: i32,
    location: i32,
}

fn place_of(machine: &Machine, properties: In<Properties>) -> Result<Place> {
    const ON_DEVICE: i32 = 1;
    match properties.get()? {
        Properties {
            location_kind: ON_DEVICE,
            location,
            ..
        } => machine.device(location).map(Place::Device),
        _ => Ok(Place::Host),
    }
}

/// Allocates memory that belongs to the current context.
fn allocate(out: &Out<usize>, bytes: usize, kind: Kind, on_host: bool) -> Result {
    in_context(|machine, context| {
        let place = if on_host {
            Place::Host
        } else {
            Place::Device(context.device)
        };
        out.required()?;
        out.set(
            machine
                .memory
                .allocate(bytes, place, kind, context.handle)?,
        )
    })
}

/// Allocates from `pool`, or from the default one of the stream's device. An empty request gives null.
fn allocate_from_pool(
    out: &Out<usize>,
    bytes: usize,
    pool: Option<Handle>,
    stream: Handle,
) -> Result {
    in_context(|machine, context| {
        let device = machine.stream(stream, context)?.context.device;
        let pool = pool.unwrap_or(machine.default_pools[device]);
        let place = *machine.pools.get(&pool).ok_or(INVALID_VALUE)?;
        out.required()?;
        out.set(if bytes == 0 {
            0
        } else {
            machine.memory.allocate(bytes, place, Kind::Plain, 0)?
        })
    })
}

/// A free waits for the device. It reports a kernel's fault, and still frees.
fn free(start: usize, is_right: impl Fn(Kind, Place, Handle) -> bool) -> Result {
    with(|machine| {
        machine.drain();
        if start != 0 {
            machine.memory.free(start, |block| {
                is_right(block.kind, block.place, block.context)
            })?;
        }
        machine.healthy()
    })
}

/// Whether `cuMemFree` takes such a block. Memory from a pool has no context, and may be on the host.
fn is_device_allocation(kind: Kind, place: Place, context: Handle) -> bool {
    kind == Kind::Managed || (kind == Kind::Plain && (place != Place::Host || context == 0))
}

fn pointer_attribute(out: &Out<usize>, attribute: i32, address: usize) -> Result {
    let block = with(|machine| machine.memory.block_at(address).ok_or(INVALID_VALUE))?;
    let (is_managed, number) = (block.kind == Kind::Managed, out.cast::<u32>());
    match (attribute, block.place) {
        (1, _) => out.set(block.context),
        // The kind of memory.
        (2, Place::Host) => number.set(1),
        (2, Place::Device(_)) => number.set(2),
        // Its address on the device, and on the host.
        (3, _) | (4, Place::Host) => out.set(address),
        (4, _) => {
            if is_managed {
                out.set(address)
            } else {
                Err(INVALID_VALUE)
            }
        }
        (8, _) => number.set(is_managed.into()),
        // Its device.
        (9, Place::Host) => number.set(0),
        (9, Place::Device(device)) => number.set(device as u32),
        (11, _) => out.set(block.start),
        (12, _) => out.set(block.bytes),
        _ => {
            notes::unsupported(&format!("cuPointerGetAttribute (attribute {attribute})"));
            Err(NOT_SUPPORTED)
        }
    }
}

fn check_pool(pool: Handle) -> Result {
    with(|machine| machine.pools.get(&pool).map(drop).ok_or(INVALID_VALUE))
}

functions! { status;
    cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) => in_context(|machine, context| {
        free.set_optional(machine.memory.shown_free_bytes(context.device));
        total.set_optional(machine.devices[context.device].card.bytes);
        Ok(())
    });
    cuMemAlloc_v2(out: Out<usize>, bytes: usize) => allocate(&out, bytes, Kind::Plain, false);
    cuMemAllocManaged(out: Out<usize>, bytes: usize, _flags: u32) => allocate(&out, bytes, Kind::Managed, false);
    cuMemAllocHost_v2(out: Out<usize>, bytes: usize) => allocate(&out, bytes, Kind::Plain, true);
    cuMemHostAlloc(out: Out<usize>, bytes: usize, _flags: u32) => allocate(&out, bytes, Kind::Plain, true);
    cuMemAllocPitch_v2(out: Out<usize>, pitch: Out<usize>, width: usize, height: usize, _element: u32) => {
        let padded = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(OUT_OF_MEMORY)?;
        pitch.required()?;
        allocate(&out, padded.saturating_mul(height), Kind::Plain, false)?;
        pitch.set(padded)
    };
    cuMemAllocAsync(out: Out<usize>, bytes: usize, stream: Handle) => allocate_from_pool(&out, bytes, None, stream);
    cuMemAllocFromPoolAsync(out: Out<usize>, bytes: usize, pool: Handle, stream: Handle) => allocate_from_pool(&out, bytes, Some(pool), stream);
    cuMemHostRegister | cuMemHostRegister_v2(start: usize, bytes: usize, _flags: u32) => in_context(|machine, context| machine.memory.register(start, bytes, context.handle));

    cuMemFree_v2(start: usize) => free(start, is_device_allocation);
    cuMemFreeAsync(start: usize, _stream: Handle) => free(start, is_device_allocation);
    cuMemFreeHost(start: usize) => free(start, |kind, place, _| kind == Kind::Plain && place == Place::Host);
    cuMemHostUnregister(start: usize) => free(start, |kind, _, _| kind == Kind::Registered).map_err(|code| if code == INVALID_VALUE { NOT_REGISTERED } else { code });

    cuPointerGetAttribute(out: Out<usize>, attribute: i32, address: usize) => pointer_attribute(&out, attribute, address);
    cuMemHostGetDevicePointer_v2(out: Out<usize>, address: usize, _flags: u32) => pointer_attribute(&out, 4, address);
    cuMemGetAddressRange_v2(start: Out<usize>, bytes: Out<usize>, address: usize) => in_context(|machine, _| {
        let block = machine.memory.block_at(address).ok_or(INVALID_VALUE)?;
        start.set_optional(block.start);
        bytes.set_optional(block.bytes);
        Ok(())
    });

    cuDeviceGetDefaultMemPool | cuDeviceGetMemPool(out: Out<Handle>, ordinal: i32) => with(|machine| out.set(machine.default_pools[machine.device(ordinal)?]));
    cuMemPoolCreate(out: Out<Handle>, properties: In<Properties>) => with(|machine| {
        let (pool, place) = (new_handle(), place_of(machine, properties)?);
        out.set(pool)?;
        machine.pools.insert(pool, place);
        Ok(())
    });
    cuMemPoolDestroy(pool: Handle) => with(|machine| match machine.default_pools.contains(&pool) {
        true => Err(INVALID_VALUE),
        false => machine.pools.remove(&pool).map(drop).ok_or(INVALID_VALUE),
    });
    // A pool keeps nothing after a free, so it has nothing to tune or to trim.
    cuMemPoolSetAttribute | cuMemPoolTrimTo(pool: Handle) => check_pool(pool);

    cuMemGetAllocationGranularity(out: Out<usize>) => with(|_| out.set(GRANULARITY));
    cuMemAddressReserve(out: Out<usize>, bytes: usize, alignment: usize) => out.required().and_then(|()| with(|machine| out.set(machine.memory.reserve(bytes, alignment)?)));
    cuMemAddressFree(start: usize, bytes: usize) => with(|machine| machine.memory.free_reservation(start, bytes));
    cuMemCreate(out: Out<Handle>, bytes: usize, properties: In<Properties>) => with(|machine| {
        let place = place_of(machine, properties)?;
        out.required()?;
        out.set(machine.memory.create_physical(bytes, place)?)
    });
    cuMemRelease(handle: Handle) => with(|machine| machine.memory.release_physical(handle));
    cuMemRetainAllocationHandle(out: Out<Handle>, address: usize) => out.required().and_then(|()| with(|machine| out.set(machine.memory.retain_physical(address)?)));
    cuMemMap(start: usize, bytes: usize, offset: usize, handle: Handle) => with(|machine| if offset == 0 { machine.memory.map(start, bytes, handle) } else { Err(INVALID_VALUE) });
    cuMemSetAccess(start: usize, bytes: usize) => with(|machine| machine.memory.check_mapped(start, bytes));
    cuMemUnmap(start: usize, bytes: usize) => with(|machine| {
        machine.drain();
        machine.memory.unmap(start, bytes)
    });
}
