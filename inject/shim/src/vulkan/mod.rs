//! The Vulkan layer.
//!
//! Every hook is called by the loader with the arguments of a valid Vulkan call, and hands them on
//! to the next layer. A hook is offered only where the next layer has the function, so ash's
//! panicking stubs are never reached.

mod allocations;
mod contents;
mod device;
mod entry;
mod heaps;
mod hook;
mod instance;
mod loader;
mod memory;
mod numbering;
mod objects;
mod pending;
mod semaphores;
mod submit;
mod timelines;
mod waits;
