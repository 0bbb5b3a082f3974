//! What `make test` runs of the fuzz targets. It needs only stable Rust, and is deterministic.

mod edits;
mod regressions;
