//! The layouts that the shim and the guard declare are those of ggml's own headers.

use std::fmt::Write;
use std::path::Path;

use faultsweep_interpose::ggml::layout::{Layout, Object};

use crate::common::Workdir;
use crate::common::engines::ggml_source;

/// Each object's structure, the field after its table, and the entries that are wrapped.
const OBJECTS: [(Object, &str, &str, &str); 5] = [
    (Object::Reg, "ggml_backend_reg", "", "get_name get_device"),
    (
        Object::BufferType,
        "ggml_backend_buffer_type",
        "",
        "alloc_buffer alloc_buffer_n",
    ),
    (
        Object::Device,
        "ggml_backend_device",
        "reg",
        "get_name get_memory get_props init_backend get_buffer_type get_host_buffer_type buffer_from_host_ptr event_synchronize",
    ),
    (
        Object::Buffer,
        "ggml_backend_buffer",
        "buft",
        "free_buffer init_tensor memset_tensor set_tensor get_tensor set_tensor_2d get_tensor_2d cpy_tensor clear \
         set_tensor_n get_tensor_n cpy_tensor_n",
    ),
    (
        Object::Backend,
        "ggml_backend",
        "device",
        "free set_tensor_async get_tensor_async set_tensor_2d_async get_tensor_2d_async cpy_tensor_async synchronize \
         graph_compute event_record event_wait",
    ),
];

/// Has the compiler check every position against the headers in `ggml`. Gives their layout.
pub fn check_headers(ggml: &Path) -> Layout {
    let read = |file| std::fs::read_to_string(ggml.join(file)).unwrap();
    let (public, private) = (
        read("include/ggml-backend.h"),
        read("src/ggml-backend-impl.h"),
    );
    let (_, version) = private
        .split_once("#define GGML_BACKEND_API_VERSION ")
        .unwrap();
    let layout = Layout {
        version: version.lines().next().unwrap().parse().unwrap(),
        has_2d_copies: public.contains("ggml_backend_tensor_set_2d("),
        has_batched_allocation: public.contains("ggml_backend_buft_get_alloc_size_n("),
        has_batched_copies: public.contains("ggml_backend_tensor_set_n "),
    };
    assert!(layout.is_known(), "{layout:?}");

    let mut source = "#include <stddef.h>\n#include <ggml-backend-impl.h>\n\
                      #define AT(object, field) (offsetof(struct object, field) / sizeof(void *))\n"
        .to_owned();
    let mut require =
        |condition: String| writeln!(source, "_Static_assert({condition}, \"\");").unwrap();
    for (object, name, after_table, entries) in OBJECTS {
        for entry in entries.split_whitespace() {
            match layout.position(object, entry) {
                Some(position) => require(format!("AT({name}, iface.{entry}) == {position}")),
                None => assert!(
                    !private.contains(&format!("(*{entry})")),
                    "{entry} is missed"
                ),
            }
        }
        if !after_table.is_empty() {
            let ends = layout.ends(object).iter();
            require(
                Vec::from_iter(ends.map(|end| format!("AT({name}, {after_table}) == {end}")))
                    .join(" || "),
            );
        }
    }
    let [[free, total], _] = layout.memory_properties();
    require(format!("AT(ggml_backend_dev_props, memory_free) == {free}"));
    require(format!(
        "AT(ggml_backend_dev_props, memory_total) == {total}"
    ));
    require("AT(ggml_backend, context) == AT(ggml_backend, device) + 1".to_owned());
    require(
        "GGML_BACKEND_DEVICE_TYPE_CPU == 0 && offsetof(struct ggml_tensor, type) == 0".to_owned(),
    );
    if layout.has_2d_copies {
        require("GGML_BACKEND_DEVICE_TYPE_META == 4".to_owned());
    }
    let workdir = Workdir::new().env("GGML", ggml);
    workdir.write("layout.c", source);
    workdir
        .sh(r#"cc -fsyntax-only -I"$GGML/include" -I"$GGML/src" layout.c"#)
        .exits(0);
    layout
}

#[test]
#[ignore = "slow: downloads four releases of ggml's source"]
fn the_declared_layouts_are_those_of_the_real_headers() {
    let layouts = ["0.1.108", "0.1.130", "0.1.147", "0.1.161"]
        .map(|release| check_headers(&ggml_source(release)));
    assert_eq!(
        layouts.map(|layout| (layout.version, layout.has_2d_copies)),
        [(1, false), (2, false), (2, true), (3, true)]
    );
}
