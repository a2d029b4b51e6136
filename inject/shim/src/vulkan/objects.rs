//! The device functions that either fail or go through, and the commands that can be dropped.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use std::ffi::c_void;

use ash::vk::*;
use faultsweep_inject::Action;

use super::device::DEVICES;
use super::hook::{Hook, fail_or, function, hooks};
use crate::device::decide;

type Allocator<'a> = *const AllocationCallbacks<'a>;

/// Each row: the name and type, ash's table and field, the arguments, and the outputs that the
/// specification has a failed call set to null.
macro_rules! fallible {
    ($($name:ident $type:ident $table:ident.$field:ident($handle:ty $(, $argument:ident: $kind:ty)*)
        $(nulls $out:ident[$count:expr])?;)*) => {
        pub(super) const HOOKS: &[Hook] = hooks![$($name: $type),*];
        $(unsafe extern "system" fn $name(handle: $handle $(, $argument: $kind)*) -> Result {
            // SAFETY: the arguments are the caller's, and an output array has room for its count.
            unsafe {
                let device = DEVICES.get(handle);
                let call = device.call(function!($name));
                let mut _made = false;
                let status = fail_or(device.injector, &call, || {
                    _made = true;
                    (device.next.$table().$field)(handle $(, $argument)*)
                });
                $(if !_made {
                    $out.write_bytes(0, $count as usize);
                })?
                status
            }
        })*
    };
}

macro_rules! droppable {
    ($($name:ident $type:ident $table:ident.$field:ident($($argument:ident: $kind:ty),*);)*) => {
        pub(super) const COMMANDS: &[Hook] = hooks![$($name: $type),*];
        $(unsafe extern "system" fn $name(commands: CommandBuffer $(, $argument: $kind)*) {
            // SAFETY: the arguments are the caller's.
            unsafe {
                let device = DEVICES.get(commands);
                let call = device.call(function!($name));
                if decide(device.injector, &call).action != Action::Drop {
                    (device.next.$table().$field)(commands $(, $argument)*);
                }
            }
        })*
    };
}

fallible! {
    vkFlushMappedMemoryRanges PFN_vkFlushMappedMemoryRanges fp_v1_0.flush_mapped_memory_ranges(Device, count: u32, ranges: *const MappedMemoryRange);
    vkInvalidateMappedMemoryRanges PFN_vkInvalidateMappedMemoryRanges fp_v1_0.invalidate_mapped_memory_ranges(Device, count: u32, ranges: *const MappedMemoryRange);
    vkBindBufferMemory PFN_vkBindBufferMemory fp_v1_0.bind_buffer_memory(Device, buffer: Buffer, memory: DeviceMemory, offset: u64);
    vkBindBufferMemory2 PFN_vkBindBufferMemory2 fp_v1_1.bind_buffer_memory2(Device, count: u32, infos: *const BindBufferMemoryInfo);
    vkBindImageMemory PFN_vkBindImageMemory fp_v1_0.bind_image_memory(Device, image: Image, memory: DeviceMemory, offset: u64);
    vkBindImageMemory2 PFN_vkBindImageMemory2 fp_v1_1.bind_image_memory2(Device, count: u32, infos: *const BindImageMemoryInfo);

    vkCreateBuffer PFN_vkCreateBuffer fp_v1_0.create_buffer(Device, info: *const BufferCreateInfo, allocator: Allocator, out: *mut Buffer);
    vkCreateBufferView PFN_vkCreateBufferView fp_v1_0.create_buffer_view(Device, info: *const BufferViewCreateInfo, allocator: Allocator, out: *mut BufferView);
    vkCreateImage PFN_vkCreateImage fp_v1_0.create_image(Device, info: *const ImageCreateInfo, allocator: Allocator, out: *mut Image);
    vkCreateImageView PFN_vkCreateImageView fp_v1_0.create_image_view(Device, info: *const ImageViewCreateInfo, allocator: Allocator, out: *mut ImageView);
    vkCreateSampler PFN_vkCreateSampler fp_v1_0.create_sampler(Device, info: *const SamplerCreateInfo, allocator: Allocator, out: *mut Sampler);

    vkCreateShaderModule PFN_vkCreateShaderModule fp_v1_0.create_shader_module(Device, info: *const ShaderModuleCreateInfo, allocator: Allocator, out: *mut ShaderModule);
    vkCreatePipelineCache PFN_vkCreatePipelineCache fp_v1_0.create_pipeline_cache(Device, info: *const PipelineCacheCreateInfo, allocator: Allocator, out: *mut PipelineCache);
    vkGetPipelineCacheData PFN_vkGetPipelineCacheData fp_v1_0.get_pipeline_cache_data(Device, cache: PipelineCache, size: *mut usize, out: *mut c_void);
    vkMergePipelineCaches PFN_vkMergePipelineCaches fp_v1_0.merge_pipeline_caches(Device, into: PipelineCache, count: u32, caches: *const PipelineCache);
    vkCreatePipelineLayout PFN_vkCreatePipelineLayout fp_v1_0.create_pipeline_layout(Device, info: *const PipelineLayoutCreateInfo, allocator: Allocator, out: *mut PipelineLayout);
    vkCreateComputePipelines PFN_vkCreateComputePipelines fp_v1_0.create_compute_pipelines(Device, cache: PipelineCache, count: u32, infos: *const ComputePipelineCreateInfo, allocator: Allocator, out: *mut Pipeline)
        nulls out[count];

    vkCreateDescriptorSetLayout PFN_vkCreateDescriptorSetLayout fp_v1_0.create_descriptor_set_layout(Device, info: *const DescriptorSetLayoutCreateInfo, allocator: Allocator, out: *mut DescriptorSetLayout);
    vkCreateDescriptorPool PFN_vkCreateDescriptorPool fp_v1_0.create_descriptor_pool(Device, info: *const DescriptorPoolCreateInfo, allocator: Allocator, out: *mut DescriptorPool);
    vkAllocateDescriptorSets PFN_vkAllocateDescriptorSets fp_v1_0.allocate_descriptor_sets(Device, info: *const DescriptorSetAllocateInfo, out: *mut DescriptorSet)
        nulls out[(*info).descriptor_set_count];
    vkCreateDescriptorUpdateTemplate PFN_vkCreateDescriptorUpdateTemplate fp_v1_1.create_descriptor_update_template(Device, info: *const DescriptorUpdateTemplateCreateInfo, allocator: Allocator, out: *mut DescriptorUpdateTemplate);

    vkCreateCommandPool PFN_vkCreateCommandPool fp_v1_0.create_command_pool(Device, info: *const CommandPoolCreateInfo, allocator: Allocator, out: *mut CommandPool);
    vkResetCommandPool PFN_vkResetCommandPool fp_v1_0.reset_command_pool(Device, pool: CommandPool, flags: CommandPoolResetFlags);
    vkAllocateCommandBuffers PFN_vkAllocateCommandBuffers fp_v1_0.allocate_command_buffers(Device, info: *const CommandBufferAllocateInfo, out: *mut CommandBuffer)
        nulls out[(*info).command_buffer_count];
    vkBeginCommandBuffer PFN_vkBeginCommandBuffer fp_v1_0.begin_command_buffer(CommandBuffer, info: *const CommandBufferBeginInfo);
    vkEndCommandBuffer PFN_vkEndCommandBuffer fp_v1_0.end_command_buffer(CommandBuffer);
    vkResetCommandBuffer PFN_vkResetCommandBuffer fp_v1_0.reset_command_buffer(CommandBuffer, flags: CommandBufferResetFlags);

    vkCreateFence PFN_vkCreateFence fp_v1_0.create_fence(Device, info: *const FenceCreateInfo, allocator: Allocator, out: *mut Fence);
    vkResetFences PFN_vkResetFences fp_v1_0.reset_fences(Device, count: u32, fences: *const Fence);
    vkCreateEvent PFN_vkCreateEvent fp_v1_0.create_event(Device, info: *const EventCreateInfo, allocator: Allocator, out: *mut Event);
    vkSetEvent PFN_vkSetEvent fp_v1_0.set_event(Device, event: Event);
    vkResetEvent PFN_vkResetEvent fp_v1_0.reset_event(Device, event: Event);
    vkCreateQueryPool PFN_vkCreateQueryPool fp_v1_0.create_query_pool(Device, info: *const QueryPoolCreateInfo, allocator: Allocator, out: *mut QueryPool);
}

droppable! {
    vkCmdDispatch PFN_vkCmdDispatch fp_v1_0.cmd_dispatch(x: u32, y: u32, z: u32);
    vkCmdDispatchBase PFN_vkCmdDispatchBase fp_v1_1.cmd_dispatch_base(base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32);
    vkCmdDispatchIndirect PFN_vkCmdDispatchIndirect fp_v1_0.cmd_dispatch_indirect(buffer: Buffer, offset: u64);
    vkCmdCopyBuffer PFN_vkCmdCopyBuffer fp_v1_0.cmd_copy_buffer(from: Buffer, to: Buffer, count: u32, regions: *const BufferCopy);
    vkCmdCopyBuffer2 PFN_vkCmdCopyBuffer2 fp_v1_3.cmd_copy_buffer2(info: *const CopyBufferInfo2);
    vkCmdCopyBufferToImage PFN_vkCmdCopyBufferToImage fp_v1_0.cmd_copy_buffer_to_image(from: Buffer, to: Image, layout: ImageLayout, count: u32, regions: *const BufferImageCopy);
    vkCmdCopyBufferToImage2 PFN_vkCmdCopyBufferToImage2 fp_v1_3.cmd_copy_buffer_to_image2(info: *const CopyBufferToImageInfo2);
    vkCmdCopyImageToBuffer PFN_vkCmdCopyImageToBuffer fp_v1_0.cmd_copy_image_to_buffer(from: Image, layout: ImageLayout, to: Buffer, count: u32, regions: *const BufferImageCopy);
    vkCmdCopyImageToBuffer2 PFN_vkCmdCopyImageToBuffer2 fp_v1_3.cmd_copy_image_to_buffer2(info: *const CopyImageToBufferInfo2);
    vkCmdFillBuffer PFN_vkCmdFillBuffer fp_v1_0.cmd_fill_buffer(buffer: Buffer, offset: u64, size: u64, value: u32);
    vkCmdUpdateBuffer PFN_vkCmdUpdateBuffer fp_v1_0.cmd_update_buffer(buffer: Buffer, offset: u64, size: u64, data: *const c_void);
}
