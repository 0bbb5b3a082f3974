//! The macOS port. [`crate::os`] lists what it supplies.
