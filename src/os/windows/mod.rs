//! The Windows port. [`crate::os`] lists what it supplies.
