//! Loads a binary's code object into the HIP runtime, and describes its kernels to the runtime.

use std::ptr;

use super::api::{Hip, KernelNodeParams};
use crate::backend::gpu::api::ModuleHandle;
use crate::backend::gpu::call::call;
use crate::backend::gpu::vendor::{DriverLaunch, NodeCallback, VendorKernel};
use crate::compile::{Binary, Format};
use crate::error::{Result, bail};

/// Returns an architecture without its features: `gfx90a` for `gfx90a:sramecc+:xnack-`.
fn model(architecture: &str) -> &str {
    architecture.split(':').next().unwrap_or_default()
}

impl VendorKernel for Hip {
    fn load(&self, binary: &Binary, architecture: &str) -> Result<ModuleHandle> {
        let target = binary.target();
        if model(target) != model(architecture) {
            bail!(
                Unsupported,
                "the binary is for {target}, but this device is {architecture}; compile it again"
            );
        }
        let image = binary.code(Format::CodeObject)?.as_ptr().cast();
        let (mut module, options, values) =
            (ModuleHandle::default(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the image is complete, and libtgrt keeps the binary as long as the module.
        unsafe { call!(self, self.api.module_load(&mut module, image, 0, options, values)) }?;
        Ok(module)
    }

    fn with_node_params(&self, launch: &DriverLaunch, callback: NodeCallback<'_>) -> Result<()> {
        let (&DriverLaunch { function, groups, local, shared_bytes, params }, extra) =
            (launch, ptr::null_mut());
        let node = KernelNodeParams { local, extra, function, groups, params, shared_bytes };
        callback((&raw const node).cast())
    }
}
