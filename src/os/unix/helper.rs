//! The host's connection to a helper process.
