//! Formats sizes, times and rates with a suitable unit.

pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bandwidth(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

/// Formats `value` to about three digits, in the largest unit for which it is at least 1. Each unit
/// is `step` times the one before.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= step && !larger.is_empty() => {
            scaled(value / step, step, larger)
        }
        _ => {
            let precision = if value < 10.0 {
                100.0
            } else if value < 100.0 {
                10.0
            } else {
                1.0
            };
            format!("{} {}", (value * precision).round() / precision, units[0])
        }
    }
}
