//! Where each function is in ggml's tables, as `ggml-backend-impl.h` has laid them out over time.
//!
//! Copies with one version number differ. So the version only admits a layout: the functions that a
//! copy exports say which entries it has, and each table's length is measured before it is touched.
//! Every number here counts pointers from the start of the object that holds the table.

/// The values of `GGML_BACKEND_API_VERSION` that are known.
pub const VERSIONS: std::ops::RangeInclusive<i32> = 1..=3;

/// What sets one copy of ggml's tables apart from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// `GGML_BACKEND_API_VERSION`.
    pub version: i32,
    /// Whether it exports `ggml_backend_tensor_set_2d`.
    pub has_2d_copies: bool,
    /// Whether it exports `ggml_backend_buft_get_alloc_size_n`.
    pub has_batched_allocation: bool,
    /// Whether it exports `ggml_backend_tensor_set_n`.
    pub has_batched_copies: bool,
}

/// The objects that hold a table, by the names of their structures without `ggml_backend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are ggml's")]
pub enum Object {
    Reg,
    Device,
    BufferType,
    Buffer,
    Backend,
}

impl Layout {
    /// Whether some release has this version with these exports.
    pub fn is_known(self) -> bool {
        let newer = [
            self.has_2d_copies,
            self.has_batched_allocation,
            self.has_batched_copies,
        ];
        matches!(
            (self.version, newer),
            (1, [false, false, false]) | (2, [_, false, false]) | (3, [true, true, _])
        )
    }

    /// Where the entry `name` is, if this layout has it.
    pub fn position(self, object: Object, name: &str) -> Option<usize> {
        let only =
            |present: bool, names: &'static [&'static str]| if present { names } else { &[] };
        let parts: [&[&str]; 4] = match object {
            Object::Reg => [
                &["api_version", "get_name", "get_device_count", "get_device"],
                &[],
                &[],
                &[],
            ],
            Object::Device => [
                &[
                    "get_name",
                    "get_description",
                    "get_memory",
                    "get_type",
                    "get_props",
                    "init_backend",
                ],
                &[
                    "get_buffer_type",
                    "get_host_buffer_type",
                    "buffer_from_host_ptr",
                ],
                &["supports_op", "supports_buft", "offload_op"],
                &["event_new", "event_free", "event_synchronize"],
            ],
            Object::BufferType => [
                &["get_name", "alloc_buffer"],
                only(self.has_batched_allocation, &["alloc_buffer_n"]),
                &[],
                &[],
            ],
            Object::Buffer => [
                &[
                    "free_buffer",
                    "get_base",
                    "init_tensor",
                    "memset_tensor",
                    "set_tensor",
                    "get_tensor",
                ],
                only(self.has_2d_copies, &["set_tensor_2d", "get_tensor_2d"]),
                &["cpy_tensor", "clear", "reset"],
                only(
                    self.has_batched_copies,
                    &["set_tensor_n", "get_tensor_n", "cpy_tensor_n"],
                ),
            ],
            Object::Backend => [
                &[
                    "guid",
                    "get_name",
                    "free",
                    "set_tensor_async",
                    "get_tensor_async",
                ],
                only(
                    self.has_2d_copies,
                    &["set_tensor_2d_async", "get_tensor_2d_async"],
                ),
                &[
                    "cpy_tensor_async",
                    "synchronize",
                    "graph_plan_create",
                    "graph_plan_free",
                ],
                &[
                    "graph_plan_update",
                    "graph_plan_compute",
                    "graph_compute",
                    "event_record",
                    "event_wait",
                ],
            ],
        };
        parts.into_iter().flatten().position(|&entry| entry == name)
    }

    /// Where the field after the table may be: a device's registry, a buffer's type or a back end's
    /// device. Beyond upstream's own, these are the places to which Ollama's added entries move it.
    pub fn ends(self, object: Object) -> &'static [usize] {
        match (object, self.has_2d_copies) {
            (Object::Device, _) => &[15, 16],
            (Object::Buffer, false) => &[9],
            (Object::Buffer, true) if self.has_batched_copies => &[14],
            (Object::Buffer, true) => &[11],
            (Object::Backend, false) => &[14, 15, 18],
            (Object::Backend, true) => &[17, 20],
            (Object::Reg | Object::BufferType, _) => &[],
        }
    }

    /// Where `ggml_backend_dev_props` may have the free and the total memory. Upstream's places come
    /// first. Ollama puts a device's id before both, or later between them.
    pub fn memory_properties(self) -> [[usize; 2]; 2] {
        [[2, 3], [if self.version == 1 { 3 } else { 2 }, 4]]
    }
}
