//! The `TGRT_SIM_` environment variables, read once.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use crate::report;
use crate::status::Status;

/// How the machine behaves in this process.
pub struct Settings {
    /// Decides delays and interleaving.
    pub seed: u64,
    /// The longest delay before queued work starts, if no thread waits for it.
    pub delay: Duration,
    /// Each device's memory in bytes.
    pub memory: usize,
    /// Whether the devices can reach each other's memory.
    pub peer_access: bool,
    /// Whether freeing or unpinning memory waits for all of the device's work, as a real driver
    /// may.
    pub free_waits: bool,
    /// Whether launches and context calls skip all work and all checks.
    pub null_driver: bool,
    /// The version that the CUDA driver reports.
    pub cuda_version: i32,
    pub(crate) failures: Vec<Failure>,
}

/// A failure to inject, written `function:status[:nth]` in `TGRT_SIM_FAIL`.
pub(crate) struct Failure {
    pub function: String,
    pub status: Status,
    /// Which call fails, counting from 1. `None` makes every call fail.
    pub nth: Option<u64>,
}

/// The settings of this process.
pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    seed: read("TGRT_SIM_SEED", parse_number).unwrap_or(0),
    delay: Duration::from_micros(read("TGRT_SIM_DELAY_US", parse_number).unwrap_or(2000)),
    memory: read("TGRT_SIM_MEMORY", parse_size).unwrap_or(8 << 30),
    peer_access: read("TGRT_SIM_NO_PEER", parse_number::<u8>).unwrap_or(0) == 0,
    free_waits: read("TGRT_SIM_FREE_WAITS", parse_number::<u8>).unwrap_or(0) != 0,
    null_driver: read("TGRT_SIM_NULL", parse_number::<u8>).unwrap_or(0) != 0,
    cuda_version: read("TGRT_SIM_CUDA_VERSION", parse_number).unwrap_or(13000),
    failures: read("TGRT_SIM_FAIL", |list| list.split(',').map(parse_failure).collect())
        .unwrap_or_default(),
});

fn read<T>(name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    parse(&text).or_else(|| {
        // Ignoring a mistyped value would let a test pass without the condition that it meant to
        // set up.
        report::line("setting", format_args!("cannot parse {name}={text}"));
        std::process::abort()
    })
}

fn parse_number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn parse_size(text: &str) -> Option<usize> {
    let (digits, unit) = [('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    parse_number::<usize>(digits)?.checked_mul(unit)
}

fn parse_failure(text: &str) -> Option<Failure> {
    let (function, rest) = text.split_once(':')?;
    let (status, nth) = match rest.split_once(':') {
        Some((status, nth)) => (status, Some(parse_number(nth).filter(|&nth| nth > 0)?)),
        None => (rest, None),
    };
    Some(Failure { function: function.into(), status: parse_number(status)?, nth })
}
