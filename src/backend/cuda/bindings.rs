//! Checks at compile time that each function we load has the signature that cudarc declares.
//!
//! We do not call cudarc's wrappers. They load the library by their own rules, panic on a missing
//! symbol, and return a Rust enum, for which a newer driver's code would be undefined behaviour.
//! Instead we load each symbol into a table, and [`cuda_symbols`] compares the table's types with
//! the wrapper's.

use std::ffi::c_void;
use std::mem::offset_of;

use cudarc::driver::sys;

use crate::backend::gpu::api::*;

/// Maps a type in a function table to the type that cudarc declares in its place.
pub trait Binding {
    type Cudarc;
}

macro_rules! same_layout {
    ($($ours:ty => $cudarc:ty,)*) => {$(
        impl Binding for $ours {
            type Cudarc = $cudarc;
        }
        const _: () = assert!(size_of::<$ours>() == size_of::<$cudarc>());
    )*};
}

same_layout! {
    Status => sys::CUresult,
    ContextHandle => sys::CUcontext,
    StreamHandle => sys::CUstream,
    EventHandle => sys::CUevent,
    ModuleHandle => sys::CUmodule,
    FunctionHandle => sys::CUfunction,
    GraphHandle => sys::CUgraph,
    NodeHandle => sys::CUgraphNode,
    ExecutableHandle => sys::CUgraphExec,
    CaptureMode => sys::CUstreamCaptureMode,
    FunctionAttribute => sys::CUfunction_attribute,
    PointerAttribute => sys::CUpointer_attribute,
}

// The unversioned graph functions read the first version of this struct, which is its prefix.
const _: () = assert!(
    offset_of!(sys::CUDA_KERNEL_NODE_PARAMS, kern) == size_of::<sys::CUDA_KERNEL_NODE_PARAMS_v1>()
);

impl Binding for NodeParams {
    type Cudarc = sys::CUDA_KERNEL_NODE_PARAMS;
}

macro_rules! same_type {
    ($($type:ty),*) => { same_layout! { $($type => $type,)* } };
}

same_type!(c_void, i8, u8, u16, i32, u32, u64, usize, f32);
same_type!(sys::CUdevice_attribute, sys::CUfunction_attribute);
same_type!(sys::CUjit_option, sys::CUpointer_attribute);

impl<T: Binding> Binding for *mut T {
    type Cudarc = *mut T::Cudarc;
}

impl<T: Binding> Binding for *const T {
    type Cudarc = *const T::Cudarc;
}

/// Maps function pointers with the given number of parameters, or fewer.
macro_rules! functions {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first: Binding, $($rest: Binding),*)?> Binding
            for unsafe extern "C" fn($($first, $($rest),*)?) -> Status
        {
            type Cudarc = unsafe fn($($first::Cudarc, $($rest::Cudarc),*)?) -> sys::CUresult;
        }
        $(functions!($($rest)*);)?
    };
}

functions!(A B C D E F G H I J K);

/// Compiles only if `_wrapper`, a function of cudarc, has the signature of `_loaded`.
pub fn same_signature<F: Binding>(_loaded: &Function<F>, _wrapper: F::Cudarc) {}

/// Defines functions that each fill a table from the driver library. `field: binding` loads the
/// symbol that has the name of cudarc's function, and `field: binding as symbol` loads another.
macro_rules! cuda_symbols {
    ($(fn $find:ident -> $table:ident { $($field:ident: $binding:ident $(as $symbol:ident)?,)* })*) => {$(
        /// # Safety
        /// `library` is the CUDA driver.
        pub unsafe fn $find(library: &Library) -> Result<$table> {
            // This closure is never called, so cudarc's wrappers are not linked.
            let _ = |table: &$table| {
                $(super::bindings::same_signature(&table.$field, cudarc::driver::sys::$binding);)*
            };
            // SAFETY: the closure above checks each field's type.
            Ok(unsafe {
                $table {$(
                    $field: Function::find(library, [$(stringify!($symbol),)? stringify!($binding)][0])?,
                )*}
            })
        }
    )*};
}
pub(super) use cuda_symbols;
