//! The codes of neural processors: Huawei's Ascend and Rockchip's RKNN.

use super::Row;
use crate::Class::*;

/// The values of `aclError` that name a cause.
#[rustfmt::skip]
pub(super) const ASCEND: &[Row] = &[
    ("ACL_ERROR_INVALID_PARAM", 100_000, InvalidArgument),
    ("ACL_ERROR_RT_PARAM_INVALID", 107_000, InvalidArgument),
    ("ACL_ERROR_RT_INVALID_DEVICEID", 107_001, Unavailable),
    ("ACL_ERROR_GE_PARAM_INVALID", 145_000, InvalidArgument),
    ("ACL_ERROR_BAD_ALLOC", 200_000, OutOfMemory),
    ("ACL_ERROR_RT_FEATURE_NOT_SUPPORT", 207_000, Unsupported),
    ("ACL_ERROR_RT_MEMORY_ALLOCATION", 207_001, OutOfMemory),
    ("ACL_ERROR_RT_NO_DEVICE", 207_004, Unavailable),
    ("ACL_ERROR_GE_MEMORY_ALLOCATION", 245_000, OutOfMemory),
    ("ACL_ERROR_RT_LOST_HEARTBEAT", 507_010, DeviceLost),
    ("ACL_ERROR_RT_AICORE_TIMEOUT", 507_014, DeviceLost),
    ("ACL_ERROR_RT_AICORE_EXCEPTION", 507_015, DeviceLost),
    ("ACL_ERROR_RT_AICORE_TRAP_EXCEPTION", 507_016, DeviceLost),
    ("ACL_ERROR_RT_DEV_SETUP_ERROR", 507_033, Unavailable),
];

/// The results of RKNN's runtime.
#[rustfmt::skip]
pub(super) const RKNN: &[Row] = &[
    ("RKNN_SUCC", 0, None),
    ("RKNN_ERR_FAIL", -1, Failed),
    ("RKNN_ERR_TIMEOUT", -2, Failed),
    ("RKNN_ERR_DEVICE_UNAVAILABLE", -3, Unavailable),
    ("RKNN_ERR_MALLOC_FAIL", -4, OutOfMemory),
    ("RKNN_ERR_PARAM_INVALID", -5, InvalidArgument),
    ("RKNN_ERR_MODEL_INVALID", -6, InvalidArgument),
    ("RKNN_ERR_CTX_INVALID", -7, InvalidArgument),
    ("RKNN_ERR_INPUT_INVALID", -8, InvalidArgument),
    ("RKNN_ERR_OUTPUT_INVALID", -9, InvalidArgument),
    ("RKNN_ERR_DEVICE_UNMATCH", -10, Unavailable),
    ("RKNN_ERR_TARGET_PLATFORM_UNMATCH", -13, Unsupported),
];
