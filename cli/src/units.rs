//! Quantities, as people read them.

pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bandwidth(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

/// About three digits, in the largest of `units` that leaves a whole one. Each is `step` of the last.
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
