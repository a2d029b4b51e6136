//! The vendors' codes, by number and by name.

mod amd;
mod cuda;
mod cuda_libraries;
mod engines;
mod intel;
mod khronos;
mod npus;
mod system;
pub(crate) mod table;

use strum::{Display, EnumIter, EnumString, IntoEnumIterator, VariantArray};

use crate::Class;

/// A name, its number and its class. Of rows with one number or one name, the first is preferred.
pub(crate) type Row = (&'static str, i64, Class);

/// A set of numbered codes. A number means nothing without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// `VkResult`.
    Vulkan,
    /// `enum ggml_status`.
    Ggml,
    /// The result of `llama_decode` or `llama_encode`.
    LlamaDecode,
    /// `cudaError_t`.
    CudaRuntime,
    /// `CUresult`.
    CudaDriver,
    /// `cublasStatus_t`.
    Cublas,
    /// `cudnnStatus_t`, of versions 8 and 9.
    Cudnn,
    /// `hipError_t`.
    Hip,
    /// `hsa_status_t`.
    Hsa,
    /// `MTLCommandBufferError`.
    Metal,
    /// The Unified Runtime's `ur_result_t`.
    Sycl,
    /// `ze_result_t`.
    LevelZero,
    /// OpenCL's `cl_int` results.
    #[strum(serialize = "opencl")]
    OpenCl,
    /// An `HRESULT`, signed or unsigned.
    #[strum(serialize = "directx")]
    DirectX,
    /// `iree_status_code_t`, whose numbers Abseil and XLA share.
    Iree,
    /// `errno`, with Linux's numbers.
    Errno,
    /// A Win32 error or an `NTSTATUS`, signed or unsigned.
    Windows,
    /// `aclError`, of Huawei's Ascend.
    Ascend,
    /// The results of Rockchip's RKNN runtime.
    Rknn,
}

impl Api {
    /// The codes that the classifier knows in this API.
    ///
    /// ```
    /// use faultsweep_classifier::Api;
    ///
    /// assert!(Api::Hip.codes().any(|code| code.name == "hipErrorNoDevice"));
    /// ```
    pub fn codes(self) -> impl Iterator<Item = Code> {
        table::indices(self).map(move |index| self.code(index))
    }

    fn code(self, index: usize) -> Code {
        let (name, class) = table::name_and_class(index);
        Code {
            api: self,
            name,
            value: table::value(self, index),
            class,
        }
    }

    /// For [`table`] alone, which keeps them in less space.
    const fn rows(self) -> &'static [Row] {
        match self {
            Self::Vulkan => khronos::VULKAN,
            Self::Ggml => engines::GGML,
            Self::LlamaDecode => engines::LLAMA_DECODE,
            Self::CudaRuntime => cuda::RUNTIME,
            Self::CudaDriver => cuda::DRIVER,
            Self::Cublas => cuda_libraries::CUBLAS,
            Self::Cudnn => cuda_libraries::CUDNN,
            Self::Hip => amd::HIP,
            Self::Hsa => amd::HSA,
            Self::Metal => system::METAL,
            Self::Sycl => intel::SYCL,
            Self::LevelZero => intel::LEVEL_ZERO,
            Self::OpenCl => khronos::OPENCL,
            Self::DirectX => system::DIRECTX,
            Self::Iree => engines::IREE,
            Self::Errno => system::ERRNO,
            Self::Windows => system::WINDOWS,
            Self::Ascend => npus::ASCEND,
            Self::Rknn => npus::RKNN,
        }
    }
}

/// One of an API's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    /// Its API.
    pub api: Api,
    /// Its name in the vendor's header.
    pub name: &'static str,
    /// Its number.
    pub value: i64,
    /// Its class. A code for success, or for work still under way, has [`Class::None`].
    pub class: Class,
}

impl Code {
    /// Finds a code by its name, spelled as in the vendor's C header.
    ///
    /// ```
    /// use faultsweep_classifier::{Api, Class, Code};
    ///
    /// let code = Code::by_name("VK_ERROR_DEVICE_LOST").unwrap();
    /// assert_eq!((code.api, code.value, code.class), (Api::Vulkan, -4, Class::DeviceLost));
    /// ```
    pub fn by_name(name: &str) -> Option<Self> {
        Api::iter()
            .flat_map(Api::codes)
            .find(|code| code.name == name)
    }

    /// Finds a code by its number.
    ///
    /// ```
    /// use faultsweep_classifier::{Api, Code};
    ///
    /// let code = Code::by_value(Api::CudaDriver, 2).unwrap();
    /// assert_eq!(code.name, "CUDA_ERROR_OUT_OF_MEMORY");
    /// ```
    pub fn by_value(api: Api, value: i64) -> Option<Self> {
        let value = match (api, i32::try_from(value)) {
            (Api::DirectX | Api::Windows, Ok(signed)) => i64::from(signed.cast_unsigned()),
            _ => value,
        };
        table::find(api, value).map(|index| api.code(index))
    }
}

/// The class of a numbered code. Success is [`Class::None`], and an unknown number is
/// [`Class::Failed`].
///
/// ```
/// use faultsweep_classifier::{Api, Class, classify_code};
///
/// assert_eq!(classify_code(Api::OpenCl, -4), Class::OutOfMemory);
/// assert_eq!(classify_code(Api::Vulkan, -4), Class::DeviceLost);
/// ```
pub fn classify_code(api: Api, value: i64) -> Class {
    const WRAPPED_WIN32: i64 = 0x8007;
    match Code::by_value(api, value) {
        Some(code) => code.class,
        None if value == 0 => Class::None,
        None if api == Api::DirectX && (value >> 16) & 0xffff == WRAPPED_WIN32 => {
            match classify_code(Api::Windows, value & 0xffff) {
                Class::None => Class::Failed,
                class => class,
            }
        }
        None => Class::Failed,
    }
}
