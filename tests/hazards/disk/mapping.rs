//! Files as CPU buffers, with no copy.

use tgrt::ErrorKind::Io;
use tgrt::{Arg, Grid, MapOptions};

use super::*;
use crate::faults::{fail, limit_locked_memory};

fn map_with(file: &Buffer, prefault: bool, lock: bool) -> Result<Buffer> {
    let mut options = MapOptions::default();
    (options.prefault, options.lock) = (prefault, lock);
    cpu().map(file, options)
}

/// A figure that the kernel keeps for the mapping that holds `buffer`, in bytes.
fn accounted(buffer: &Buffer, field: &str) -> usize {
    let start = format!("{:x}-", buffer.host_pointer().unwrap().addr());
    let maps = fs::read_to_string("/proc/self/smaps").unwrap();
    let mut lines = maps.lines().skip_while(|line| !line.starts_with(&start));
    let figure = lines.find_map(|line| line.strip_prefix(field)).unwrap();
    figure.trim_matches([':', ' ', 'k', 'B']).parse::<usize>().unwrap() << 10
}

#[test]
fn any_range_is_mapped_and_outlives_its_file() {
    sandbox!();
    let bytes = make_file(MIB + 1);
    let file = first(bytes.len(), &disk("file")).unwrap();
    let ranges = [(0, MIB + 1), (1, 4096), (4095, 2), (4096, 1), (MIB, 1), (7, 0), (MIB + 1, 0)];
    let mapped = ranges.map(|(start, size)| map(&file.view(start, size).unwrap()));
    drop(file);
    fs::remove_file("file").unwrap();
    for ((start, size), mapped) in ranges.into_iter().zip(mapped) {
        assert_same(&contents(&mapped), &bytes[start..][..size]);
    }
}

#[test]
fn a_kernel_changes_a_writable_file_and_never_a_read_only_one() {
    sandbox!();
    fs::write("file", "abcdef").unwrap();
    let (cpu, device) = (cpu(), disk("file"));
    let source = "void k(char *text, int i) { text[i] -= 32; }";
    let capitalize = cpu.compile(source, "k", &Default::default()).unwrap();
    let run_on = |file: Buffer| {
        let mapped = cpu.map(&file.view(1, 3).unwrap(), Default::default()).unwrap();
        let args = [Arg::from(&mapped), Arg::GroupId(0)];
        cpu.queue().launch(&capitalize, &Grid::new([3]), &args).unwrap();
        assert_eq!(contents(&mapped), b"BCD");
        device.sync(None).unwrap();
        text(&fs::read("file").unwrap())
    };
    // The device's one descriptor is then open for writing.
    let for_writing = writable(6, &device).unwrap();
    assert_eq!(run_on(first(6, &device).unwrap()), "abcdef");
    assert_eq!(run_on(for_writing), "aBCDef");
}

#[test]
fn a_file_larger_than_memory_is_mapped_without_being_read() {
    sandbox!();
    let size = 1 << 40;
    File::create("sparse").unwrap().set_len(size as u64).unwrap();
    if !emulator("keeps a record for each mapped page") {
        let mapped = map(&first(size, &disk("sparse")).unwrap());
        assert_eq!(accounted(&mapped, "Rss"), 0);
        assert_eq!(contents(&mapped.view(size - 4, 4).unwrap()), [0; 4]);
    }
}

#[test]
fn a_file_that_has_already_shrunk_is_not_mapped() {
    sandbox!();
    make_file(MIB);
    let file = first(MIB, &disk("file")).unwrap();
    resize("file", 5000);
    for prefault in [false, true] {
        assert_fails(map_with(&file, prefault, false), Io, &["shrunk"]);
    }
}

#[test]
fn prefaulting_and_locking_bring_every_page_in() {
    sandbox!();
    let (bytes, device) = (make_file(MIB), disk("file"));
    if emulator("has mappings of its own") {
        return;
    }
    for file in [first(MIB, &device).unwrap(), writable(MIB, &device).unwrap()] {
        for (prefault, lock) in [(false, false), (true, false), (false, true), (true, true)] {
            let mapped = map_with(&file, prefault, lock).unwrap();
            assert_eq!(accounted(&mapped, "Rss"), if prefault || lock { MIB } else { 0 });
            assert_eq!(accounted(&mapped, "Locked"), if lock { MIB } else { 0 });
            assert_eq!(accounted(&mapped, "Anonymous"), 0, "it was copied");
            assert_same(&contents(&mapped), &bytes);
        }
    }
}

#[test]
fn a_lock_beyond_the_limit_names_the_limit_and_leaves_no_mapping() {
    sandbox!();
    make_file(MIB);
    limit_locked_memory(64 << 10);
    let file = first(MIB, &disk("file")).unwrap();
    let error = map_with(&file, false, true).unwrap_err().to_string();
    assert!(error.contains("ulimit -l") || error.contains("RLIMIT_MEMLOCK"), "{error}");
    assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("/file\n"));
    map_with(&file.view(0, 4096).unwrap(), false, true).unwrap();
}

#[test]
fn refused_advice_is_no_error() {
    sandbox!();
    let (bytes, device) = (make_file(4 * MIB), disk("file"));
    if !fail(libc::SYS_madvise, libc::EINVAL) {
        return;
    }
    for file in [first(bytes.len(), &device).unwrap(), writable(bytes.len(), &device).unwrap()] {
        for prefault in [false, true] {
            assert_same(&contents(&map_with(&file, prefault, false).unwrap()), &bytes);
        }
    }
}
