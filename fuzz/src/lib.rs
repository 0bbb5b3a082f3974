//! Fuzz targets for everything that libtgrt parses. `make fuzz` runs them under libFuzzer and
//! AddressSanitizer, and `make test` runs them briefly with neither.
//!
//! A target is a list of related [`Format`]s. A reader may refuse any input. It fails the check if
//! it panics, overflows, returns an `Internal` error, breaks a round trip, or uses memory out of
//! proportion to its input. Code that is read is never run.
//!
//! To add a target, add a module to `targets`, a file to fuzz_targets/, a `[[bin]]` to Cargo.toml,
//! and a line to tests/readers/edits.rs.

mod format;
pub mod memory;
pub mod objects;
pub mod targets;
mod writer;

use std::path::Path;
use std::{env, fs};

pub use format::{Context, DIVIDER, Format, Outcome};
pub use writer::Writer;

/// Defines libFuzzer's entry points for a list of formats. An input's first byte selects the format.
#[macro_export]
macro_rules! fuzz {
    ($formats:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::init($formats), |input: &[u8]| {
            $crate::check($formats, input);
        });
    };
}

thread_local! {
    static CONTEXT: Context = Context::default();
}

/// Creates the files that the readers need. If `FUZZ_SEEDS` names a folder, writes the seeds there
/// before libFuzzer loads its corpus.
pub fn init(formats: &[Format]) {
    for (format, selector) in formats.iter().zip(0..) {
        let seeds = CONTEXT.with(format.seeds);
        let Some(folder) = env::var_os("FUZZ_SEEDS") else { continue };
        for (index, seed) in seeds.iter().enumerate() {
            let path = Path::new(&folder).join(format!("seed-{selector}-{index}"));
            fs::write(path, [&[selector], &seed[..]].concat()).unwrap();
        }
    }
}

/// Checks one input from libFuzzer.
pub fn check(formats: &[Format], input: &[u8]) {
    if let [selector, input @ ..] = input {
        let format = &formats[usize::from(*selector) % formats.len()];
        let _refusal = CONTEXT.with(|context| format.check(context, input));
    }
}
