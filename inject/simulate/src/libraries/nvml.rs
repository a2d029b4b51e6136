//! NVML. It shows every card, whatever `CUDA_VISIBLE_DEVICES` says, and this process's memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::abi::{Handle, Out, Text, functions};
use crate::device::{self, COMPUTE_CAPABILITY, DRIVER_VERSION, Device};
use crate::errors::{Code, Result, status};
use crate::notes;

const UNINITIALIZED: Code = 1;
const INVALID_ARGUMENT: Code = 2;
const NOT_SUPPORTED: Code = 3;
const NOT_FOUND: Code = 6;
const INSUFFICIENT_SIZE: Code = 7;
const DRIVER_NOT_LOADED: Code = 9;

/// A card's handle is this plus its number.
const FIRST_HANDLE: Handle = 0x1000;

/// How many more times NVML was started than shut down.
static USERS: AtomicUsize = AtomicUsize::new(0);

/// An `nvmlPciInfo_t`.
#[repr(C)]
pub struct PciInfo {
    short_bus_id: [u8; 16],
    domain_bus_device_and_ids: [u32; 5],
    bus_id: [u8; 32],
}

fn cards() -> Result<Vec<Device>> {
    if USERS.load(SeqCst) == 0 {
        Err(UNINITIALIZED)
    } else {
        device::installed().or(Err(DRIVER_NOT_LOADED))
    }
}

fn handle_of(card: &Device) -> Handle {
    FIRST_HANDLE + usize::from(card.number)
}

fn card(handle: Handle) -> Result<Device> {
    cards()?
        .into_iter()
        .find(|card| handle_of(card) == handle)
        .ok_or(INVALID_ARGUMENT)
}

fn find(name: Text, is_named: impl Fn(&Device, &str) -> bool) -> Result<Handle> {
    let name = name
        .get()
        .or(Err(INVALID_ARGUMENT))?
        .to_string_lossy()
        .to_lowercase();
    cards()?
        .iter()
        .find(|card| is_named(card, &name))
        .map(handle_of)
        .ok_or(NOT_FOUND)
}

fn answer<T>(out: &Out<T>, value: T) -> Result {
    out.set(value).or(Err(INVALID_ARGUMENT))
}

fn answer_text(out: &Out<u8>, room: u32, text: &str) -> Result {
    if room as usize <= text.len() {
        return Err(INSUFFICIENT_SIZE);
    }
    out.set_text(text, text.len() as i32 + 1)
        .or(Err(INVALID_ARGUMENT))
}

/// Total, free and used.
fn memory(card: &Device) -> [usize; 3] {
    let free = device::with(|machine| {
        let visible = machine
            .devices
            .iter()
            .position(|own| own.number == card.number);
        Ok(visible.map(|device| machine.memory.shown_free_bytes(device)))
    });
    let free = free.ok().flatten().unwrap_or(card.card.bytes);
    [card.card.bytes, free, card.card.bytes - free]
}

fn pci_info(card: &Device) -> PciInfo {
    fn padded<const BYTES: usize>(text: &str) -> [u8; BYTES] {
        std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
    }
    PciInfo {
        short_bus_id: padded(&card.bus_id()),
        domain_bus_device_and_ids: [0, card.bus().into(), 0, 0, 0],
        bus_id: padded(&format!("0000{}", card.bus_id())),
    }
}

functions! { status;
    nvmlInit | nvmlInit_v2 | nvmlInitWithFlags() => device::installed().or(Err(DRIVER_NOT_LOADED)).map(|_| _ = USERS.fetch_add(1, SeqCst));
    nvmlShutdown() => USERS.fetch_update(SeqCst, SeqCst, |users| users.checked_sub(1)).map(drop).or(Err(UNINITIALIZED));
    nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2(out: Out<i32>) => answer(&out, DRIVER_VERSION);
    nvmlDeviceGetCount | nvmlDeviceGetCount_v2(out: Out<u32>) => answer(&out, cards()?.len() as u32);
    nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2(index: u32, out: Out<Handle>) => answer(&out, handle_of(&card(FIRST_HANDLE + index as usize)?));
    nvmlDeviceGetHandleByUUID(uuid: Text, out: Out<Handle>) => answer(&out, find(uuid, |card, uuid| card.uuid_text().eq_ignore_ascii_case(uuid))?);
    nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2(id: Text, out: Out<Handle>) => answer(&out, find(id, |card, id| id.ends_with(&card.bus_id()))?);
    nvmlDeviceGetIndex(handle: Handle, out: Out<u32>) => answer(&out, card(handle)?.number.into());
    nvmlDeviceGetName(handle: Handle, out: Out<u8>, room: u32) => answer_text(&out, room, &card(handle)?.name());
    nvmlDeviceGetUUID(handle: Handle, out: Out<u8>, room: u32) => answer_text(&out, room, &card(handle)?.uuid_text());
    nvmlDeviceGetPciInfo_v3(handle: Handle, out: Out<PciInfo>) => answer(&out, pci_info(&card(handle)?));
    nvmlDeviceGetCudaComputeCapability(handle: Handle, major: Out<i32>, minor: Out<i32>) =>
        card(handle).and_then(|_| answer(&major, COMPUTE_CAPABILITY.0).and(answer(&minor, COMPUTE_CAPABILITY.1)));
    nvmlDeviceGetMemoryInfo(handle: Handle, out: Out<[usize; 3]>) => answer(&out, memory(&card(handle)?));
    // Its first word is the version of the structure, and its third the memory that the driver reserves.
    nvmlDeviceGetMemoryInfo_v2(handle: Handle, out: Out<usize>) => {
        let [total, free, used] = memory(&card(handle)?);
        answer(&out.at(1).cast(), [total, 0, free, used])
    };
    // As in a container, the list shows no process.
    nvmlDeviceGetComputeRunningProcesses | nvmlDeviceGetComputeRunningProcesses_v2 | nvmlDeviceGetComputeRunningProcesses_v3(handle: Handle, count: Out<u32>) =>
        card(handle).and_then(|_| answer(&count, 0));
}

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(status: i32) -> Text {
    Text::of(match status {
        0 => c"Success",
        UNINITIALIZED => c"Uninitialized",
        INVALID_ARGUMENT => c"Invalid Argument",
        NOT_SUPPORTED => c"Not Supported",
        NOT_FOUND => c"Not Found",
        INSUFFICIENT_SIZE => c"Insufficient Size",
        DRIVER_NOT_LOADED => c"Driver Not Loaded",
        _ => c"Unknown Error",
    })
}

#[unsafe(no_mangle)]
extern "C" fn simulate_unsupported_nvml(function: Text) -> i32 {
    notes::unsupported_export(function);
    NOT_SUPPORTED
}
