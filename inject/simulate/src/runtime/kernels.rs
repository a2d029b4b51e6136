//! Launches, and the calls that nvcc puts around them. A kernel's handle is its host function's address.

use std::cell::RefCell;

use super::{finish, giving_back, hooked, on_device};
use crate::abi::{Handle, In, Out, Text, functions};
use crate::device::{self, function_attribute};
use crate::driver::kernels::{Launch, cuLibraryGetKernel, cuLibraryUnload, fits};
use crate::errors::{
    INVALID_CONFIGURATION, INVALID_FUNCTION, MISSING_CONFIGURATION, Result, check,
};

/// A `dim3`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Size([u32; 3]);

/// The start of a `cudaLaunchConfig_t`, which is also what `<<<…>>>` holds.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Configuration {
    grid: Size,
    block: Size,
    shared_bytes: usize,
    stream: Handle,
}

/// A `cudaFuncAttributes`.
#[repr(C)]
pub struct FunctionAttributes {
    shared_constant_and_local_bytes: [usize; 3],
    numbers: [i32; 30],
}

type Arguments = In<In<u8>>;

// An argument of one launch can itself launch a kernel.
thread_local!(static CONFIGURATIONS: RefCell<Vec<Configuration>> = const { RefCell::new(Vec::new()) });

fn checked(
    kernel: Handle,
    shape: Configuration,
    call: impl FnOnce([u32; 3], [u32; 3], u32) -> Result,
) -> Result {
    on_device(|| match kernel {
        0 => Err(INVALID_FUNCTION),
        _ if !fits(shape.grid.0, shape.block.0) => Err(INVALID_CONFIGURATION),
        _ => call(shape.grid.0, shape.block.0, shape.shared_bytes as u32),
    })
}

fn launch(kernel: Handle, shape: Configuration, arguments: Arguments) -> Result {
    checked(kernel, shape, |[gx, gy, gz], [bx, by, bz], shared_bytes| {
        hooked!(kernels::cuLaunchKernel(
            kernel,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            shared_bytes,
            shape.stream,
            arguments,
            0
        ))
    })
}

/// The launch that stands for a library's work.
pub fn launch_nothing(stream: Handle) -> Result {
    let one = Size([1; 3]);
    launch(
        launch_nothing as *const () as Handle,
        Configuration {
            grid: one,
            block: one,
            shared_bytes: 0,
            stream,
        },
        In::NULL,
    )
}

fn function_attributes() -> Result<FunctionAttributes> {
    let mut numbers = [0; 30];
    // The most threads, the registers, two versions, the cache mode, and the most dynamic shared memory.
    for (number, attribute) in numbers.iter_mut().zip([0, 4, 5, 6, 7, 8]) {
        *number = function_attribute(attribute)?;
    }
    Ok(FunctionAttributes {
        shared_constant_and_local_bytes: [0; 3],
        numbers,
    })
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary() -> Handle {
    device::new_handle()
}

functions! { finish;
    // These tell the runtime of code that it will never read.
    __cudaRegisterFatBinaryEnd | __cudaRegisterFunction | __cudaUnregisterFatBinary() => Ok(());
    __cudaGetKernel | cudaGetKernel | cudaGetFuncBySymbol(out: Out<Handle>, function: Handle) => out.set(function);
    __cudaPushCallConfiguration(grid: Size, block: Size, shared_bytes: usize, stream: Handle) =>
        CONFIGURATIONS.try_with(|stack| stack.borrow_mut().push(Configuration { grid, block, shared_bytes, stream })).or(Err(MISSING_CONFIGURATION));
    __cudaPopCallConfiguration(grid: Out<Size>, block: Out<Size>, shared_bytes: Out<usize>, stream: Out<Handle>) => {
        let shape = CONFIGURATIONS.try_with(|stack| stack.borrow_mut().pop()).ok().flatten().ok_or(MISSING_CONFIGURATION)?;
        grid.set(shape.grid).and(block.set(shape.block)).and(shared_bytes.set(shape.shared_bytes)).and(stream.set(shape.stream))
    };

    cudaLaunchKernel | __cudaLaunchKernel(kernel: Handle, grid: Size, block: Size, arguments: Arguments, shared_bytes: usize, stream: Handle) =>
        launch(kernel, Configuration { grid, block, shared_bytes, stream }, arguments);
    cudaLaunchCooperativeKernel(kernel: Handle, grid: Size, block: Size, arguments: Arguments, shared_bytes: usize, stream: Handle) =>
        checked(kernel, Configuration { grid, block, shared_bytes, stream }, |[gx, gy, gz], [bx, by, bz], shared_bytes| {
            hooked!(kernels::cuLaunchCooperativeKernel(kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments))
        });
    cudaLaunchKernelExC(shape: In<Configuration>, kernel: Handle, arguments: Arguments) => {
        let shape = shape.get()?;
        checked(kernel, shape, |grid, block, shared_bytes| {
            let launch = Launch { grid, block, shared_bytes, stream: shape.stream, attributes: 0, attribute_count: 0 };
            hooked!(kernels::cuLaunchKernelEx(In::of(&launch), kernel, arguments, 0))
        })
    };

    cudaFuncGetAttributes(out: Out<FunctionAttributes>) => on_device(|| out.set(function_attributes()?));
    // These tune how a kernel runs.
    cudaFuncSetAttribute | cudaFuncSetCacheConfig | cudaKernelSetAttributeForDevice() => on_device(|| Ok(()));
    cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<i32>, _kernel: Handle, threads: i32, shared_bytes: usize) =>
        on_device(|| out.set(device::resident_blocks(threads, shared_bytes)?));

    cudaLibraryLoadData(out: Out<Handle>, image: Handle) => on_device(|| hooked!(kernels::cuLibraryLoadData(out, image, 0, 0, 0, 0, 0, 0)));
    cudaLibraryLoadFromFile(out: Out<Handle>, file: Handle) => on_device(|| hooked!(kernels::cuLibraryLoadFromFile(out, file, 0, 0, 0, 0, 0, 0)));
    cudaLibraryGetKernel(out: Out<Handle>, library: Handle, name: Text) => on_device(|| check(cuLibraryGetKernel(out, library, name)));
    cudaLibraryUnload(library: Handle) => giving_back(|| check(cuLibraryUnload(library)));
}
