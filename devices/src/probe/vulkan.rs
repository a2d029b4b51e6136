//! The devices behind the Vulkan loader, in the order by which ggml's filter counts them.

use ash::{Entry, Instance, StaticFn, ext, vk};
use faultsweep_classifier::Api;
use libloading::Library as LoadedLibrary;

use super::calls::{Result, failure, function, text};
use crate::listing::{CardIdentity, DeviceRecord, Listing};

fn failed(function: &str) -> impl Fn(vk::Result) -> String {
    move |result| failure(Api::Vulkan, function, result.as_raw())
}

pub(super) fn list(library: &'static LoadedLibrary) -> Result<Listing> {
    // SAFETY: the function has ash's type for it, the loader is never unloaded, and the structures
    // outlive the calls that read them.
    let (instance, version, devices) = unsafe {
        let get_instance_proc_addr = function(library, "vkGetInstanceProcAddr")?;
        let entry = Entry::from_static_fn(StaticFn {
            get_instance_proc_addr,
        });
        let offered = entry.try_enumerate_instance_version().ok().flatten();
        let version = offered.map_or(vk::API_VERSION_1_0, |_| vk::API_VERSION_1_1);
        let application = vk::ApplicationInfo::default().api_version(version);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry
            .create_instance(&info, None)
            .map_err(failed("vkCreateInstance"))?;
        let devices = instance
            .enumerate_physical_devices()
            .map_err(failed("vkEnumeratePhysicalDevices"))?;
        (instance, version, devices)
    };
    let record = |(ordinal, device)| DeviceRecord {
        ordinal,
        ..describe(&instance, version, device)
    };
    Ok(Listing {
        records: devices.into_iter().enumerate().map(record).collect(),
        problems: Vec::new(),
    })
}

fn describe(instance: &Instance, version: u32, device: vk::PhysicalDevice) -> DeviceRecord {
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    let mut bus = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    // SAFETY: the device is the instance's. The later queries and structures are used only where
    // the versions and the extensions allow them.
    let (properties, memory, has_bus, has_budget) = unsafe {
        let properties = instance.get_physical_device_properties(device);
        let extensible = version.min(properties.api_version) >= vk::API_VERSION_1_1;
        let extensions = instance
            .enumerate_device_extension_properties(device)
            .unwrap_or_default();
        let has = |name| {
            extensible
                && extensions
                    .iter()
                    .any(|extension| extension.extension_name_as_c_str() == Ok(name))
        };
        let (has_bus, has_budget) = (has(ext::pci_bus_info::NAME), has(ext::memory_budget::NAME));
        if extensible {
            let all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
            let mut all = if has_bus {
                all.push_next(&mut bus)
            } else {
                all
            };
            instance.get_physical_device_properties2(device, &mut all);
        }
        if has_budget {
            let mut all = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
            instance.get_physical_device_memory_properties2(device, &mut all);
        }
        (
            properties,
            instance.get_physical_device_memory_properties(device),
            has_bus,
            has_budget,
        )
    };
    let integrated = properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU;
    let (total_bytes, free_bytes) = add_heaps(&memory, has_budget.then_some(&budget), integrated);
    DeviceRecord {
        version: properties.api_version,
        card: CardIdentity {
            pci: has_bus.then_some([
                bus.pci_domain,
                bus.pci_bus,
                bus.pci_device,
                bus.pci_function,
            ]),
            uuid: ids.device_uuid,
        },
        name: text(properties.device_name.map(|byte| byte as u8)),
        total_bytes,
        free_bytes,
        integrated,
        ..DeviceRecord::default()
    }
}

/// Total and free bytes, over the heaps that ggml counts: the local ones, or all of an integrated GPU's.
fn add_heaps(
    memory: &vk::PhysicalDeviceMemoryProperties,
    budget: Option<&vk::PhysicalDeviceMemoryBudgetPropertiesEXT>,
    integrated: bool,
) -> (u64, u64) {
    let (mut total, mut free) = (0u64, 0u64);
    for (at, heap) in memory.memory_heaps_as_slice().iter().enumerate() {
        if integrated || heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL) {
            let left = budget.map_or(heap.size, |budget| {
                budget.heap_budget[at].saturating_sub(budget.heap_usage[at])
            });
            total = total.saturating_add(heap.size);
            free = free.saturating_add(left.min(heap.size));
        }
    }
    (total, free)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_that_of_local_heaps_unless_the_gpu_is_integrated() {
        let local = vk::MemoryHeapFlags::DEVICE_LOCAL;
        let heaps = [
            (1000, local),
            (4000, vk::MemoryHeapFlags::empty()),
            (200, local),
        ];
        let heaps = heaps.map(|(size, flags)| vk::MemoryHeap { size, flags });
        let memory = vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&heaps);
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        budget.heap_budget[..3].copy_from_slice(&[900, 3000, 100]);
        budget.heap_usage[..3].copy_from_slice(&[300, 0, 150]);

        assert_eq!(add_heaps(&memory, None, false), (1200, 1200));
        assert_eq!(add_heaps(&memory, Some(&budget), false), (1200, 600));
        assert_eq!(add_heaps(&memory, Some(&budget), true), (5200, 3600));
    }
}
