//! Memory queries, which show a limit as a smaller device.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use ash::vk;
use faultsweep_inject::Api;

use super::hook::{Hook, chain, hooks};
use super::instance::{INSTANCES, Instance};
use crate::device::Limit;

pub(super) const HOOKS: &[Hook] = hooks![
    vkGetPhysicalDeviceMemoryProperties: PFN_vkGetPhysicalDeviceMemoryProperties,
    vkGetPhysicalDeviceMemoryProperties2: PFN_vkGetPhysicalDeviceMemoryProperties2,
];

type Budget<'a> = vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'a>;

fn show_limit(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    properties: &mut vk::PhysicalDeviceMemoryProperties,
    budget: Option<&mut Budget>,
) {
    let number = instance.number_of(physical).into();
    if let Some(limit) = Limit::of(instance.injector, Api::Vulkan, number) {
        lower(
            properties,
            budget,
            limit.total,
            limit.total.saturating_sub(limit.free),
        );
    }
}

/// Shares `limit` among the device-local heaps by their real sizes, since programs add them up.
///
/// The specification allows no empty heap or budget, and ggml subtracts usage from budget unsigned.
fn lower(
    properties: &mut vk::PhysicalDeviceMemoryProperties,
    mut budget: Option<&mut Budget>,
    limit: u64,
    mut used: u64,
) {
    let count = properties.memory_heap_count as usize;
    let heaps = properties.memory_heaps.iter_mut().take(count).enumerate();
    let is_local = |heap: &vk::MemoryHeap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL);
    let mut local = Vec::from_iter(heaps.filter(|(_, heap)| is_local(heap)));
    // The largest heap comes last, and so gets what rounding has left.
    local.sort_by_key(|(_, heap)| heap.size);
    let mut real_left: u128 = local.iter().map(|(_, heap)| u128::from(heap.size)).sum();
    let mut limit_left = limit;
    for (_, heap) in &mut local {
        let share = u128::from(limit_left) * u128::from(heap.size) / real_left.max(1);
        real_left -= u128::from(heap.size);
        heap.size = heap.size.min((share as u64).max(1));
        limit_left = limit_left.saturating_sub(heap.size);
    }
    for (index, heap) in local.into_iter().rev() {
        if let Some(budget) = &mut budget {
            // A driver without the extension leaves zeros, which are no budget.
            budget.heap_budget[index] = budget.heap_budget[index].min(heap.size);
            budget.heap_usage[index] = used.min(budget.heap_budget[index]);
            used -= budget.heap_usage[index];
        }
    }
}

unsafe extern "system" fn vkGetPhysicalDeviceMemoryProperties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties,
) {
    // SAFETY: the arguments are the caller's, and the next layer fills `out`.
    unsafe {
        let instance = INSTANCES.get(physical);
        (instance
            .next
            .fp_v1_0()
            .get_physical_device_memory_properties)(physical, out);
        show_limit(&instance, physical, &mut *out, None);
    }
}

unsafe extern "system" fn vkGetPhysicalDeviceMemoryProperties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties2,
) {
    const BUDGET: vk::StructureType =
        vk::StructureType::PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT;
    // SAFETY: the arguments are the caller's, and the next layer fills `out` and its chain.
    unsafe {
        let instance = INSTANCES.get(physical);
        (instance
            .next
            .fp_v1_1()
            .get_physical_device_memory_properties2)(physical, out);
        let budget = chain::<Budget>((*out).p_next, BUDGET)
            .next()
            .map(|budget| &mut *budget);
        show_limit(&instance, physical, &mut (*out).memory_properties, budget);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size, budget and usage of a device heap and a host heap, each of 1000 bytes.
    fn lowered(limit: u64, used: u64) -> [[u64; 3]; 2] {
        let mut properties = vk::PhysicalDeviceMemoryProperties {
            memory_heap_count: 2,
            ..Default::default()
        };
        properties.memory_heaps[0] = vk::MemoryHeap {
            size: 1000,
            flags: vk::MemoryHeapFlags::DEVICE_LOCAL,
        };
        properties.memory_heaps[1].size = 1000;
        let mut budget = Budget {
            heap_budget: [900; 16],
            heap_usage: [800; 16],
            ..Default::default()
        };
        lower(&mut properties, Some(&mut budget), limit, used);
        [0, 1].map(|at| {
            [
                properties.memory_heaps[at].size,
                budget.heap_budget[at],
                budget.heap_usage[at],
            ]
        })
    }

    #[test]
    fn a_limit_lowers_size_and_budget_of_device_heaps_together() {
        assert_eq!(lowered(100, 30), [[100, 100, 30], [1000, 900, 800]]);
    }

    #[test]
    fn the_budget_is_never_zero_nor_below_the_usage_nor_above_the_real_one() {
        assert_eq!(lowered(0, 0)[0], [1, 1, 0]);
        assert_eq!(lowered(5000, 950)[0], [1000, 900, 900]);
    }
}
