//! The file formats that store models: bundles and safetensors. Both read through the DISK device
//! (`file`) and lay tensors out in device memory in the same way (`placement`).

pub mod bundle;
mod file;
mod placement;
pub mod safetensors;
