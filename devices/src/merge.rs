//! Turns what each library shows into one list, with each card once.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::api::Api;
use crate::device::Device;
use crate::libraries::Library;
use crate::listing::DeviceRecord;

/// `listings` are in the order of the search path, which settles ties. `filter` gives the list by
/// which an API's libraries have filtered their devices.
pub(crate) fn merge(
    listings: Vec<(Library, Vec<DeviceRecord>)>,
    filter: impl Fn(Api) -> Option<String>,
) -> Vec<Device> {
    let mut records: Vec<_> = listings
        .iter()
        .flat_map(|(library, records)| records.iter().map(move |record| (library, record)))
        .collect();
    records.sort_by_key(|(library, record)| (library.api, Reverse(record.version)));

    let mut kept: Vec<(&Library, &DeviceRecord)> = Vec::new();
    for (library, record) in records {
        // Within one CUDA or HIP library, records at one address are partitions of a card. Within the
        // Vulkan loader, they are two drivers for it.
        let mut rivals = kept
            .iter()
            .filter(|(other, _)| *other != library || library.api == Api::Vulkan);
        if !rivals.any(|(_, other)| other.card.is(record.card)) {
            kept.push((library, record));
        }
    }
    kept.sort_by_key(|(library, record)| (library.api, record.ordinal));

    let device = |(at, &(library, record)): (usize, &(&Library, &DeviceRecord))| Device {
        api: library.api,
        id: at - kept.partition_point(|(other, _)| other.api < library.api),
        filter_id: filter_id(filter(library.api).as_deref(), record.ordinal),
        name: record.name.clone(),
        total_bytes: record.total_bytes,
        free_bytes: record.free_bytes,
        integrated: record.integrated,
        library: library.path.clone(),
        ordinal: record.ordinal,
        card: record.card,
    };
    kept.iter().enumerate().map(device).collect()
}

/// Under a filter a driver counts from 0 again, so its device N is the filter's entry N.
fn filter_id(filter: Option<&str>, ordinal: usize) -> String {
    let mut seen = HashSet::new();
    let entries = filter
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(str::trim);
    let entry = entries.filter(|entry| seen.insert(*entry)).nth(ordinal);
    entry.map_or_else(|| ordinal.to_string(), str::to_owned)
}

/// The record of `device` in a later listing of its library, where it may have another place.
pub(crate) fn find_again<'r>(
    device: &Device,
    records: &'r [DeviceRecord],
) -> Option<&'r DeviceRecord> {
    let alike = records
        .iter()
        .filter(|record| record.card == device.card && record.name == device.name);
    alike.min_by_key(|record| record.ordinal != device.ordinal)
}

#[cfg(test)]
mod tests {
    use super::Api::{Cuda, Hip, Vulkan};
    use super::*;
    use crate::listing::CardIdentity;

    /// A record's name, version, PCI bus and UUID byte. A bus or a byte of 0 is unknown.
    type RecordSpec = (&'static str, u32, u32, u8);
    type Libraries = &'static [(Api, &'static [RecordSpec])];

    fn records(seen: &[RecordSpec]) -> Vec<DeviceRecord> {
        let record = |(ordinal, &(name, version, bus, uuid)): (usize, &RecordSpec)| DeviceRecord {
            ordinal,
            version,
            name: name.to_owned(),
            card: CardIdentity {
                pci: (bus != 0).then_some([0, bus, 0, 0]),
                uuid: [uuid; 16],
            },
            ..DeviceRecord::default()
        };
        seen.iter().enumerate().map(record).collect()
    }

    fn merged(libraries: Libraries) -> Vec<Device> {
        let listing = |(at, &(api, seen)): (usize, &(Api, &[RecordSpec]))| {
            (
                Library {
                    api,
                    path: at.to_string().into(),
                },
                records(seen),
            )
        };
        merge(libraries.iter().enumerate().map(listing).collect(), |_| {
            None
        })
    }

    #[test]
    fn each_card_is_listed_once() {
        #[rustfmt::skip]
        let cases: &[(&str, Libraries, &str)] = &[
            ("CUDA wins over Vulkan, whatever the versions",
                &[(Vulkan, &[("v", 99, 1, 1)]), (Cuda, &[("c", 1, 1, 1)])], "c cuda0 0"),
            ("HIP wins over Vulkan by address alone",
                &[(Vulkan, &[("v", 1, 1, 1)]), (Hip, &[("h", 1, 1, 2)])], "h hip0 0"),
            ("the UUID decides where an address is missing",
                &[(Cuda, &[("c", 1, 1, 7)]), (Vulkan, &[("v", 1, 0, 7), ("w", 1, 0, 8)])], "c cuda0 0, w vulkan0 1"),
            ("one UUID at two addresses is two cards",
                &[(Hip, &[("a", 6, 1, 7)]), (Hip, &[("b", 5, 2, 7)])], "a hip0 0, b hip1 0"),
            ("cards that nothing identifies stay apart",
                &[(Cuda, &[("x", 1, 0, 0)]), (Vulkan, &[("x", 1, 0, 0), ("x", 1, 0, 0)])], "x cuda0 0, x vulkan0 0, x vulkan1 1"),
            ("the newer library wins, wherever it is",
                &[(Hip, &[("old", 5, 1, 1)]), (Hip, &[("new", 7, 1, 1)]), (Hip, &[("mid", 6, 1, 1)])], "new hip0 0"),
            ("of equals, the first on the path wins",
                &[(Cuda, &[("first", 1, 1, 1)]), (Cuda, &[("second", 1, 1, 1)])], "first cuda0 0"),
            ("a card that only the older library shows stays",
                &[(Hip, &[("old", 5, 1, 1), ("legacy", 5, 2, 2)]), (Hip, &[("new", 6, 1, 1)])], "new hip0 0, legacy hip1 1"),
            ("partitions of a card all stay",
                &[(Cuda, &[("a", 2, 1, 1), ("b", 2, 1, 2)]), (Cuda, &[("c", 1, 1, 1), ("d", 1, 1, 2)])], "a cuda0 0, b cuda1 1"),
            ("of two Vulkan drivers the newer wins, and the loader's order stays",
                &[(Vulkan, &[("old", 2, 1, 1), ("other", 1, 2, 2), ("new", 3, 1, 1)])], "other vulkan0 1, new vulkan1 2"),
            ("nothing", &[(Cuda, &[])], ""),
        ];
        for (what, libraries, expected) in cases {
            let show = |device: &Device| {
                format!(
                    "{} {}{} {}",
                    device.name, device.api, device.id, device.filter_id
                )
            };
            let shown: Vec<_> = merged(libraries).iter().map(show).collect();
            assert_eq!(shown.join(", "), *expected, "{what}");
        }
    }

    #[test]
    fn a_filter_id_is_the_entry_that_let_the_device_through() {
        for (filter, ordinal, expected) in [
            (None, 2, "2"),
            (Some("3,1"), 0, "3"),
            (Some("3, 1"), 1, "1"),
            (Some("2,2,0"), 1, "0"),
            (Some("0,GPU-8932f937"), 1, "GPU-8932f937"),
            (Some("0"), 1, "1"),
        ] {
            assert_eq!(filter_id(filter, ordinal), expected, "{filter:?}");
        }
    }

    #[test]
    fn a_device_is_found_again_by_its_card_and_then_by_its_place() {
        let second = &merged(&[(Hip, &[("x", 1, 1, 1), ("x", 1, 2, 2)])])[1];
        let place =
            |seen: &[RecordSpec]| find_again(second, &records(seen)).map(|record| record.ordinal);
        assert_eq!(place(&[("x", 1, 2, 2), ("x", 1, 1, 1)]), Some(0));
        assert_eq!(place(&[("x", 1, 2, 2), ("x", 1, 2, 2)]), Some(1));
        assert_eq!(place(&[("x", 1, 1, 1), ("x", 1, 3, 3)]), None);
    }
}
