//! What Linux reports about the processor.

/// The processor's product name, if the system reports one.
pub fn name() -> Option<String> {
    use std::io::BufRead;
    let lines = std::io::BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?).lines();
    let mut first_core = lines.map_while(Result::ok).take_while(|line| !line.is_empty());
    first_core
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().into()))
}
