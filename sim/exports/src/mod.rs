//! The exports that differ between CUDA and HIP only in name. Both libraries compile these files.
//!
//! Each library supplies `symbol!`, `call`, `graph::request`, `DeviceAddress` and `NodeParams`.

/// Defines exports, each with CUDA's name and then HIP's. While the condition of `succeeds_if`
/// holds, the export does nothing, and the call is not counted.
macro_rules! exports {
    ($(
        $(#[succeeds_if($condition:expr)])?
        fn $cuda:ident | $hip:ident($($param:ident: $type:ty),* $(,)?) $body:block
    )*) => {$(
        const _: () = {
            use tgrt_sim_machine::status;

            #[unsafe(export_name = symbol!($cuda | $hip))]
            unsafe extern "C" fn export($($param: $type),*) -> status::Status {
                $(if $condition {
                    return status::SUCCESS;
                })?
                crate::call(symbol!($cuda | $hip), || $body)
            }
        };
    )*};
}

mod graph;
mod memory;
mod module;
mod stream;
mod virtual_memory;
