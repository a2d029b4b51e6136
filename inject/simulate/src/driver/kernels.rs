//! Modules and launches. An image is never read, so every module has every kernel.

use crate::abi::{Handle, In, Out, Text, functions};
use crate::device::{self, Job, MAX_THREADS, in_context, new_handle, with};
use crate::errors::{INVALID_HANDLE, INVALID_VALUE, NOT_FOUND, Result, status};
use crate::testing::{self, Kernel};

/// A `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: Handle,
    pub attribute_count: u32,
}

/// Whether the device can run a grid of that shape.
pub fn fits(grid: [u32; 3], block: [u32; 3]) -> bool {
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    (1..=MAX_THREADS as u32).contains(&threads)
        && block[2] <= 64
        && grid
            .iter()
            .zip([i32::MAX as u32, 65535, 65535])
            .all(|(size, most)| (1..=most).contains(size))
}

fn load(out: &Out<Handle>, image: Handle) -> Result {
    if image == 0 {
        return Err(INVALID_VALUE);
    }
    let module = new_handle();
    with(|machine| out.set(module).map(|()| _ = machine.modules.insert(module)))
}

fn unload(module: Handle) -> Result {
    with(|machine| {
        if machine.modules.remove(&module) {
            Ok(())
        } else {
            Err(INVALID_HANDLE)
        }
    })
}

fn find_kernel(out: &Out<Handle>, module: Handle, name: Text) -> Result {
    name.get()?;
    let kernel = new_handle();
    with(|machine| {
        machine.modules.get(&module).ok_or(INVALID_HANDLE)?;
        if let Some(setup) = testing::SETUP.get() {
            machine
                .test_kernels
                .insert(kernel, (setup.find_kernel)(name).ok_or(NOT_FOUND)?);
        }
        out.set(kernel)
    })
}

/// The arguments are the caller's only until the launch returns.
fn copy_arguments(kernel: &Kernel, arguments: In<In<u8>>) -> Result<[u64; 4]> {
    let mut words = [[0; 8]; 4];
    for (index, (word, &size)) in words.iter_mut().zip(&kernel.sizes).enumerate() {
        for (at, byte) in word.iter_mut().enumerate().take(size) {
            *byte = arguments.at(index)?.at(at)?;
        }
    }
    Ok(words.map(u64::from_ne_bytes))
}

fn launch(
    kernel: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    stream: Handle,
    arguments: In<In<u8>>,
) -> Result {
    in_context(|machine, _| {
        let job = match machine.test_kernels.get(&kernel) {
            _ if kernel == 0 => return Err(INVALID_HANDLE),
            _ if !fits(grid, block) => return Err(INVALID_VALUE),
            Some(kernel) => Job::TestKernel(kernel, copy_arguments(kernel, arguments)?),
            None => Job::Kernel,
        };
        machine.submit(job, stream)
    })
}

fn with_context(result: impl FnOnce() -> Result) -> Result {
    in_context(|_, _| Ok(())).and_then(|()| result())
}

functions! { status;
    cuModuleLoad | cuModuleLoadData | cuModuleLoadDataEx | cuModuleLoadFatBinary(out: Out<Handle>, image: Handle) => with_context(|| load(&out, image));
    cuLibraryLoadData | cuLibraryLoadFromFile(out: Out<Handle>, image: Handle, _jit: Handle, _jit_values: Handle, _jit_count: u32, _options: Handle, _values: Handle, _count: u32) => load(&out, image);
    cuModuleUnload(module: Handle) => unload(module).and(with_context(|| Ok(())));
    cuLibraryUnload(library: Handle) => unload(library);
    cuModuleGetFunction(out: Out<Handle>, module: Handle, name: Text) => with_context(|| find_kernel(&out, module, name));
    cuLibraryGetKernel(out: Out<Handle>, library: Handle, name: Text) => find_kernel(&out, library, name);
    cuKernelGetFunction(out: Out<Handle>, kernel: Handle) => with_context(|| out.set(kernel));

    cuFuncGetAttribute(out: Out<i32>, attribute: i32) => with_context(|| out.set(device::function_attribute(attribute)?));
    // These tune how a kernel runs.
    cuFuncSetAttribute | cuFuncSetCacheConfig() => with_context(|| Ok(()));
    cuOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<i32>, _kernel: Handle, threads: i32, shared_bytes: usize) =>
        with_context(|| out.set(device::resident_blocks(threads, shared_bytes)?));

    cuLaunchKernel(kernel: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, _shared_bytes: u32, stream: Handle, arguments: In<In<u8>>, _extra: Handle) =>
        launch(kernel, [gx, gy, gz], [bx, by, bz], stream, arguments);
    cuLaunchCooperativeKernel(kernel: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, _shared_bytes: u32, stream: Handle, arguments: In<In<u8>>) =>
        launch(kernel, [gx, gy, gz], [bx, by, bz], stream, arguments);
    cuLaunchKernelEx(shape: In<Launch>, kernel: Handle, arguments: In<In<u8>>, _extra: Handle) => {
        let shape = shape.get()?;
        launch(kernel, shape.grid, shape.block, shape.stream, arguments)
    };
}
