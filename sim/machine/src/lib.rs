//! The simulated machine behind both stand-in drivers: two devices, with their contexts, memory,
//! streams, events, modules and graphs.
//!
//! It reports any call that breaks the vendors' documented contracts, and behaves in the least
//! convenient way that those contracts allow. Each library links its own copy, so the two share no
//! state.

pub mod abi;
pub mod calls;
pub mod capture;
pub mod context;
pub mod event;
pub mod graph;
pub mod launch;
pub mod memory;
pub mod module;
pub mod reservation;
pub mod settings;
pub mod status;
pub mod stream;
pub mod transfer;
pub mod vendor_types;

mod arguments;
mod block;
mod leaks;
mod random;
mod report;
mod scheduler;
mod state;
mod system;

pub use report::refuse;
pub use state::{Vendor, initialize};
