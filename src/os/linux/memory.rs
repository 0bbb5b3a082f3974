//! The size of physical memory. The rest is in [`crate::os::unix::memory`].

pub use crate::os::unix::memory::*;

/// The machine's physical memory in bytes.
pub fn physical_size() -> u64 {
    let info = rustix::system::sysinfo();
    info.totalram.saturating_mul(info.mem_unit.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_huge_page_reaches_into_the_padding() {
        let size = HUGE_PAGE + page_size();
        let pages = HugePages::new(size).unwrap();
        let padding = pages.start().addr().get() + size;
        let holds_padding = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let address = |text| usize::from_str_radix(text, 16).ok();
            Some((address(start)?..address(end)?).contains(&padding))
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_padding(line) != Some(true));
        let flags = lines.find(|line| line.starts_with("VmFlags:")).unwrap();
        assert!(!flags.contains(" hg"), "{flags}");
    }
}
