//! What the device says about itself. The figures are those of a data-centre card of its generation.

use super::Device;
use crate::errors::{INVALID_VALUE, Result};

/// Major and minor. Libraries pick a kernel by it, and every current build has kernels for 8.0.
pub const COMPUTE_CAPABILITY: (i32, i32) = (8, 0);
/// The most threads in one block.
pub const MAX_THREADS: i32 = 1024;
const THREADS_PER_MULTIPROCESSOR: i32 = 2048;
const BLOCKS_PER_MULTIPROCESSOR: i32 = 32;
const SHARED_BYTES_PER_BLOCK: i32 = 48 << 10;
const SHARED_BYTES_PER_MULTIPROCESSOR: i32 = 164 << 10;

/// A `CUdevice_attribute`. Each that is not listed is 0, which says that the feature is missing.
pub fn attribute(device: &Device, attribute: i32) -> Result<i32> {
    Ok(match attribute {
        1..=3 => MAX_THREADS, // in a block, and along its x and y
        4 => 64,              // threads along a block's z
        5 | 11 => i32::MAX,   // blocks along a grid's x; pitch
        6 | 7 => 65535,       // blocks along a grid's y and z
        8 => SHARED_BYTES_PER_BLOCK,
        9 | 12 | 82 => 65536, // constant memory; registers
        10 | 51 => 32,        // warp size; alignment of a texture's pitch
        13 => 1_410_000,      // clock, in kHz
        14 => 512,            // alignment of a texture
        16 => 108,            // multiprocessors
        18 => device.card.integrated.into(),
        33 => device.bus().into(),
        36 => 1_215_000, // memory clock, in kHz
        37 => 5120,      // memory bus, in bits
        38 => 40 << 20,  // L2 cache
        39 => THREADS_PER_MULTIPROCESSOR,
        40 => 2, // copy engines
        75 => COMPUTE_CAPABILITY.0,
        76 => COMPUTE_CAPABILITY.1,
        81 => SHARED_BYTES_PER_MULTIPROCESSOR,
        97 => SHARED_BYTES_PER_MULTIPROCESSOR - 1024, // for a block that opts in
        106 => BLOCKS_PER_MULTIPROCESSOR,
        111 => 1024, // shared memory that the driver reserves
        // Overlapping copies, mapped host memory, concurrent kernels, unified addresses, priorities.
        15 | 19 | 31 | 41 | 78 => 1,
        // Managed memory, cooperative launches, registered memory, virtual memory, pools.
        83 | 89 | 95 | 99 | 102 | 115 => 1,
        17..=200 => 0,
        _ => return Err(INVALID_VALUE),
    })
}

/// A `CUfunction_attribute`, which is the same for every kernel.
pub fn function_attribute(attribute: i32) -> Result<i32> {
    Ok(match attribute {
        0 => MAX_THREADS,
        4 => 32,                                                   // registers
        5 | 6 => COMPUTE_CAPABILITY.0 * 10 + COMPUTE_CAPABILITY.1, // of its PTX and its binary
        8 => SHARED_BYTES_PER_BLOCK,
        1..=20 => 0,
        _ => return Err(INVALID_VALUE),
    })
}

/// How many blocks of a kernel fit on one multiprocessor.
pub fn resident_blocks(threads: i32, shared_bytes: usize) -> Result<i32> {
    if threads <= 0 {
        return Err(INVALID_VALUE);
    }
    let by_memory = SHARED_BYTES_PER_MULTIPROCESSOR as usize / shared_bytes.max(1);
    let by_threads = THREADS_PER_MULTIPROCESSOR / threads;
    Ok(by_threads
        .min(by_memory as i32)
        .min(BLOCKS_PER_MULTIPROCESSOR))
}
