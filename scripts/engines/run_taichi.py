"""Fills an array with taichi, on the first Vulkan device."""

import taichi as ti

ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=False)
numbers = ti.ndarray(ti.f32, 1024)
numbers.fill(2)
print(numbers.to_numpy().sum())
