//! The file formats that hold models: their readers, writers and instances.

pub mod bundle;
pub mod safetensors;
