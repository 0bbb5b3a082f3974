//! Mapping files as CPU buffers, without copying.

use tgrt::ErrorKind::Io;
use tgrt::{Arg, Grid, MapOptions};

use super::*;
#[cfg(target_os = "linux")]
use crate::restrictions::{fail, limit_locked_memory};

fn map_with(file: &Buffer, prefault: bool, lock: bool) -> Result<Buffer> {
    let mut options = MapOptions::default();
    (options.prefault, options.lock) = (prefault, lock);
    // SAFETY: nothing races with the mapping.
    unsafe { cpu().map(file, options) }
}

/// Returns a field of `/proc/self/smaps` for the mapping that holds `buffer`, in bytes.
fn smaps_bytes(buffer: &Buffer, field: &str) -> usize {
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
    let file = alloc(bytes.len(), &disk("file")).unwrap();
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
        // SAFETY: nothing races with the mapping.
        let mapped = unsafe { cpu.map(&file.view(1, 3).unwrap(), Default::default()) }.unwrap();
        let args = [Arg::from(&mapped), Arg::GroupId(0)];
        // SAFETY: the kernel stays within its buffers, and nothing races with it.
        unsafe { cpu.queue().launch(&capitalize, &Grid::new([3]), &args) }.unwrap();
        assert_eq!(contents(&mapped), b"BCD");
        device.sync(None).unwrap();
        text(&fs::read("file").unwrap())
    };
    // The device's one descriptor is then open for writing.
    let for_writing = writable(6, &device).unwrap();
    assert_eq!(run_on(alloc(6, &device).unwrap()), "abcdef");
    assert_eq!(run_on(for_writing), "aBCDef");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_larger_than_memory_is_mapped_without_being_read() {
    sandbox!();
    let size = 1 << 40;
    File::create("sparse").unwrap().set_len(size as u64).unwrap();
    if !skip_under_qemu("keeps a record for each mapped page") {
        let mapped = map(&alloc(size, &disk("sparse")).unwrap());
        assert_eq!(smaps_bytes(&mapped, "Rss"), 0);
        assert_eq!(contents(&mapped.view(size - 4, 4).unwrap()), [0; 4]);
    }
}

#[test]
fn a_file_that_has_already_shrunk_is_not_mapped() {
    sandbox!();
    make_file(MIB);
    let file = alloc(MIB, &disk("file")).unwrap();
    resize("file", 5000);
    for prefault in [false, true] {
        assert_fails(map_with(&file, prefault, false), Io, &["shrunk"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn prefaulting_and_locking_bring_every_page_in() {
    sandbox!();
    let (bytes, device) = (make_file(MIB), disk("file"));
    if skip_under_qemu("has mappings of its own") {
        return;
    }
    for file in [alloc(MIB, &device).unwrap(), writable(MIB, &device).unwrap()] {
        for (prefault, lock) in [(false, false), (true, false), (false, true), (true, true)] {
            let mapped = map_with(&file, prefault, lock).unwrap();
            assert_eq!(smaps_bytes(&mapped, "Rss"), if prefault || lock { MIB } else { 0 });
            assert_eq!(smaps_bytes(&mapped, "Locked"), if lock { MIB } else { 0 });
            assert_eq!(smaps_bytes(&mapped, "Anonymous"), 0, "it was copied");
            assert_same(&contents(&mapped), &bytes);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_lock_beyond_the_limit_names_the_limit_and_leaves_no_mapping() {
    sandbox!();
    make_file(MIB);
    limit_locked_memory(64 << 10);
    let file = alloc(MIB, &disk("file")).unwrap();
    let error = map_with(&file, false, true).unwrap_err().to_string();
    assert!(error.contains("ulimit -l") || error.contains("RLIMIT_MEMLOCK"), "{error}");
    assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("/file\n"));
    map_with(&file.view(0, 4096).unwrap(), false, true).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_madvise_is_ignored() {
    sandbox!();
    let (bytes, device) = (make_file(4 * MIB), disk("file"));
    if !fail(libc::SYS_madvise, libc::EINVAL) {
        return;
    }
    for file in [alloc(bytes.len(), &device).unwrap(), writable(bytes.len(), &device).unwrap()] {
        for prefault in [false, true] {
            assert_same(&contents(&map_with(&file, prefault, false).unwrap()), &bytes);
        }
    }
}

fn assert_transfers_fail_once_the_file_shrinks() {
    let (size, device) = (5 * MIB, cpu());
    // Truncating within the last page causes no page fault.
    for (is_shared, left) in [(false, 100), (true, 100), (false, size - 1), (true, 0)] {
        let bytes = make_file(size);
        let file = if is_shared { writable } else { alloc }(size, &disk("file")).unwrap();
        let direct = map(&file);
        let of_a_map = map(&map(&file).view(1, size - 1).unwrap());
        assert_same(&contents(&direct), &bytes);
        assert_same(&contents(&of_a_map), &bytes[1..]);
        resize("file", left);
        for mapped in [direct, of_a_map] {
            let (mut host, other) =
                (vec![0; mapped.size()], alloc(mapped.size(), &device).unwrap());
            let phrases = &["shrunk", "file"];
            assert_fails(mapped.read(0, &mut host), Io, phrases);
            assert_fails(mapped.write(0, &host), Io, phrases);
            assert_fails(
                // SAFETY: nothing else uses these buffers meanwhile.
                unsafe { tgrt::load(&[(other.clone(), mapped.clone())], |_, _| Ok(())) },
                Io,
                phrases,
            );
            let queues = [(); 3].map(|()| device.create_queue().unwrap());
            // SAFETY: no other queue uses these bytes meanwhile.
            unsafe { queues[0].copy(&other, &mapped) }.unwrap();
            assert_fails(queues[0].sync(None), Io, phrases);
            // SAFETY: no other queue uses these bytes meanwhile.
            unsafe { queues[1].copy(&mapped, &other) }.unwrap();
            assert_fails(queues[1].sync(None), Io, phrases);
            // SAFETY: no other queue uses these bytes meanwhile.
            unsafe { queues[2].fill(&mapped, &[1]) }.unwrap();
            assert_fails(queues[2].sync(None), Io, phrases);
        }
        assert_eq!(size_of_file("file"), left);
    }
}

/// Windows does not let a mapped file shrink.
#[test]
#[cfg(unix)]
fn a_transfer_through_the_mapping_of_a_file_that_has_shrunk_is_an_error() {
    sandbox!();
    assert_transfers_fail_once_the_file_shrinks();
}

#[test]
#[cfg(target_os = "linux")]
fn mappings_are_copied_where_a_sandbox_refuses_process_vm_readv() {
    sandbox!();
    if fail(libc::SYS_process_vm_readv, libc::EPERM) {
        assert_transfers_fail_once_the_file_shrinks();
    }
}

#[test]
fn a_mapping_can_be_read_into_itself() {
    sandbox!();
    let (bytes, device) = (make_file(9 * MIB), cpu());
    let mapped = map(&alloc(bytes.len(), &disk("file")).unwrap());
    let memory = tgrt::HostMemory::new(mapped.host_pointer().unwrap(), bytes.len());
    // SAFETY: `mapped` outlives the copy.
    let wrapped = unsafe { device.wrap(memory) }.unwrap();
    let length = bytes.len() - 1;
    wrapped.view(1, length).unwrap().copy_from(&mapped.view(0, length).unwrap()).unwrap();
    assert_same(&contents(&wrapped)[1..], &bytes[..length]);
}
