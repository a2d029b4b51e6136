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

    /// Where the entry `name` is, if this layout has it. With a constant name, this is one addition.
    #[inline(always)]
    pub fn position(self, object: Object, name: &str) -> Option<usize> {
        // Two entries for 2D copies were put into the middle of two tables.
        let after_2d = |position: usize| Some(position + 2 * usize::from(self.has_2d_copies));
        let in_2d = |position| self.has_2d_copies.then_some(position);
        let batched = |position| self.has_batched_copies.then_some(position);
        match (object, name) {
            (Object::Reg, "get_name") => Some(1),
            (Object::Reg, "get_device") => Some(3),

            (Object::Device, "get_name") => Some(0),
            (Object::Device, "get_memory") => Some(2),
            (Object::Device, "get_props") => Some(4),
            (Object::Device, "init_backend") => Some(5),
            (Object::Device, "get_buffer_type") => Some(6),
            (Object::Device, "get_host_buffer_type") => Some(7),
            (Object::Device, "buffer_from_host_ptr") => Some(8),
            (Object::Device, "event_synchronize") => Some(14),

            (Object::BufferType, "alloc_buffer") => Some(1),
            (Object::BufferType, "alloc_buffer_n") => self.has_batched_allocation.then_some(2),

            (Object::Buffer, "free_buffer") => Some(0),
            (Object::Buffer, "init_tensor") => Some(2),
            (Object::Buffer, "memset_tensor") => Some(3),
            (Object::Buffer, "set_tensor") => Some(4),
            (Object::Buffer, "get_tensor") => Some(5),
            (Object::Buffer, "set_tensor_2d") => in_2d(6),
            (Object::Buffer, "get_tensor_2d") => in_2d(7),
            (Object::Buffer, "cpy_tensor") => after_2d(6),
            (Object::Buffer, "clear") => after_2d(7),
            (Object::Buffer, "set_tensor_n") => batched(11),
            (Object::Buffer, "get_tensor_n") => batched(12),
            (Object::Buffer, "cpy_tensor_n") => batched(13),

            (Object::Backend, "free") => Some(2),
            (Object::Backend, "set_tensor_async") => Some(3),
            (Object::Backend, "get_tensor_async") => Some(4),
            (Object::Backend, "set_tensor_2d_async") => in_2d(5),
            (Object::Backend, "get_tensor_2d_async") => in_2d(6),
            (Object::Backend, "cpy_tensor_async") => after_2d(5),
            (Object::Backend, "synchronize") => after_2d(6),
            (Object::Backend, "graph_compute") => after_2d(11),
            (Object::Backend, "event_record") => after_2d(12),
            (Object::Backend, "event_wait") => after_2d(13),

            _ => panic!("no entry of this name is declared"),
        }
    }

    /// Where the field after the table may be: a device's registry, a buffer's type or a back end's
    /// device. Beyond upstream's own, these are the places to which Ollama's added entries move it.
    #[inline]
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
