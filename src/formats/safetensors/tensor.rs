//! The tensors and metadata entries that a model consists of.

use crate::runtime::{Buffer, DType};

/// One tensor: dense, row-major and little-endian.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tensor {
    /// The tensor's name.
    pub name: String,
    /// The element type.
    pub dtype: DType,
    /// The length of each axis. A scalar has no axes.
    pub shape: Vec<u64>,
    /// The tensor's bytes.
    pub data: Buffer,
}

/// One entry of a file's `__metadata__`, or of an index's `metadata`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Metadata {
    /// The entry's key.
    pub key: String,
    /// The value if it is a string, and otherwise its JSON text.
    pub value: String,
    /// Whether `value` is JSON text.
    pub json: bool,
}
