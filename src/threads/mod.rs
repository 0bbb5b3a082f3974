//! The worker pool, and the locks under it.

pub mod sync;
pub mod workers;
