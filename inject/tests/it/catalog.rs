//! The tables against their sources.

use faultsweep_classifier::{Class, classify};
use faultsweep_inject::{Api, FaultSpec};

const REGISTRY: &str = "/usr/share/vulkan/registry/vk.xml";

#[test]
fn vulkan_functions_fail_only_as_the_registry_allows() {
    let xml = std::fs::read_to_string(REGISTRY)
        .expect("vk.xml is not installed; scripts/test installs it");
    let registry = roxmltree::Document::parse(&xml).unwrap();
    let commands = registry
        .descendants()
        .find(|node| node.has_tag_name("commands"))
        .unwrap();
    let name_of = |command: &roxmltree::Node| {
        Some(
            command
                .descendants()
                .find(|node| node.has_tag_name("name"))?
                .text()?
                .to_owned(),
        )
    };
    let definition = |name: &str| {
        commands
            .children()
            .find(|command| name_of(command).as_deref() == Some(name))
    };

    for function in Api::Vulkan.functions() {
        // Registries before 1.3.244 lack this one, which fails as the first form does.
        let older = (function.name == "vkMapMemory2").then_some("vkMapMemory");
        let command = function
            .names()
            .chain(older)
            .find_map(definition)
            .expect(function.name);
        let legal: Vec<_> = command
            .attribute("errorcodes")
            .unwrap_or_default()
            .split(',')
            .collect();
        let ours: Vec<_> = function.errors.iter().map(|error| error.name).collect();
        assert!(
            ours.iter().all(|error| legal.contains(error)),
            "{}: {ours:?}",
            function.name
        );
        for error in [
            "VK_ERROR_OUT_OF_HOST_MEMORY",
            "VK_ERROR_OUT_OF_DEVICE_MEMORY",
            "VK_ERROR_DEVICE_LOST",
        ] {
            assert_eq!(
                ours.contains(&error),
                legal.contains(&error),
                "{}: {error}",
                function.name
            );
        }
        let aliases = commands
            .children()
            .filter(|alias| alias.attribute("alias") == Some(function.name));
        for alias in aliases.filter_map(|alias| alias.attribute("name")) {
            assert!(function.aliases.contains(&alias), "{alias}");
        }
    }
}

#[test]
fn each_error_has_the_class_and_code_that_the_classifier_gives_it() {
    for error in [Api::Vulkan, Api::Ggml]
        .iter()
        .flat_map(|api| api.functions())
        .flat_map(|function| function.errors)
    {
        assert_eq!(classify(error.name).class(), error.class, "{}", error.name);
        assert_eq!(
            faultsweep_classifier::Code::by_name(error.name)
                .unwrap()
                .value,
            i64::from(error.code),
            "{}",
            error.name
        );
    }
}

#[test]
fn vulkan_has_no_generic_failure_and_no_work_is_done_by_a_submit_that_lacks_memory() {
    let can = |fault: &str| {
        let fault: FaultSpec = fault.parse().unwrap();
        Api::Vulkan
            .functions()
            .iter()
            .filter(|function| fault.action(function).is_some())
            .map(|function| function.name)
            .collect::<Vec<_>>()
    };
    assert!(can(&Class::Failed.to_string()).is_empty());
    assert!(can("device_lost+after").contains(&"vkQueueSubmit"));
    assert!(
        can("out_of_memory+after")
            .iter()
            .all(|name| !name.contains("Submit")
                && !name.contains("Create")
                && !name.contains("Allocate"))
    );
}
