"""Copies four bytes to a Vulkan device and back, with wgpu."""

import wgpu

device = wgpu.gpu.request_adapter_sync().request_device_sync()
buffer = device.create_buffer_with_data(data=b"wgpu", usage=wgpu.BufferUsage.COPY_SRC)
print(bytes(device.queue.read_buffer(buffer)))
