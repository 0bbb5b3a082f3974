//! Creating, growing and syncing files, on disks that are full or failing.

#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use tgrt::ErrorKind::{InvalidArgument, Io, NotFound};

use super::*;
#[cfg(target_os = "linux")]
use crate::restrictions::*;

#[test]
fn a_file_is_created_with_its_space_reserved_and_holds_what_is_written() {
    sandbox!();
    let (device, size) = (disk("new"), 5 * MIB + 1);
    let file = writable(size, &device).unwrap();
    assert!(!file.is_read_only());
    #[cfg(unix)]
    assert!(fs::metadata("new").unwrap().blocks() * 512 >= size as u64);
    let mut expected = vec![0; size];
    assert_same(&contents(&file), &expected);

    expected[1..size - 9].copy_from_slice(&pattern(size - 10));
    file.write(1, &expected[1..size - 9]).unwrap();
    // SAFETY: no other queue uses these bytes meanwhile.
    unsafe { device.queue().fill(&file.view(4095, 6).unwrap(), b"ab") }.unwrap();
    expected[4095..4101].copy_from_slice(b"ababab");
    device.sync(None).unwrap();
    assert_same(&fs::read("new").unwrap(), &expected);

    writable(0, &disk("empty")).unwrap();
    assert_eq!(size_of_file("empty"), 0);
    assert_fails(writable(1, &disk("no/folder")), NotFound, &["no/folder"]);
}

#[test]
fn a_file_grows_under_earlier_buffers_and_never_shrinks() {
    sandbox!();
    fs::write("file", "abcdef").unwrap();
    let device = disk("file");
    let (reader, small) = (alloc(6, &device).unwrap(), writable(2, &device).unwrap());
    assert_eq!(fs::read("file").unwrap(), b"abcdef");
    let mapped = map(&small);
    let large = writable(MIB, &device).unwrap();
    small.write(0, b"A").unwrap();
    mapped.write(1, b"B").unwrap();
    large.write(5, b"FG").unwrap();
    assert_fails(small.write(2, b"x"), InvalidArgument, &["2 bytes"]);
    assert_fails(reader.write(0, b"x"), InvalidArgument, &["read-only"]);
    assert_fails(alloc(1, &device).unwrap().write(0, b"x"), InvalidArgument, &["read-only"]);
    assert_eq!(contents(&reader), b"ABcdeF");
    writable(0, &device).unwrap();
    assert_eq!(device.info().unwrap().memory_size, MIB as u64);
    assert_eq!(fs::read("file").unwrap()[..8], *b"ABcdeFG\0");
}

#[test]
fn threads_that_create_and_grow_one_file_at_once_lose_nothing() {
    sandbox!();
    for round in 0..20 {
        let (path, start) = (&format!("file{round}"), &std::sync::Barrier::new(4));
        std::thread::scope(|scope| {
            for index in 0..4 {
                scope.spawn(move || {
                    let device = disk(path);
                    start.wait();
                    writable(index + 1, &device).unwrap().write(index, &[index as u8 + 1]).unwrap();
                });
            }
        });
        assert_eq!(fs::read(path).unwrap(), [1, 2, 3, 4]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn writable_buffers_share_one_descriptor_which_closes_at_the_next_sync() {
    sandbox!();
    let open = || listing("/proc/self/fd").len();
    let (before, device) = (open(), disk("file"));
    let buffers: Vec<_> = (1..200)
        .flat_map(|size| [writable(size, &device).unwrap(), alloc(size, &device).unwrap()])
        .collect();
    assert_eq!(open(), before + 1);
    drop(buffers);
    device.sync(None).unwrap();
    assert_eq!(open(), before);
}

#[test]
fn writes_past_4_gib_land_where_they_should() {
    sandbox!();
    let (size, at) = ((4 << 30) + MIB, (4 << 30) - 3);
    let file = writable(size, &disk("file")).unwrap();
    file.write(at, b"across").unwrap();
    file.view(at + 6, 4).unwrap().copy_from(&buffer(&cpu(), b"over")).unwrap();
    assert_eq!(contents(&file.view(at - 1, 12).unwrap()), b"\0acrossover\0");
    assert_eq!(contents(&map(&file.view(at + 6, 4).unwrap())), b"over");
    assert_eq!(contents(&file.view(0, 8).unwrap()), [0; 8]);
}

/// The folder `small` must have 1 MiB of free space.
fn assert_a_full_disk_changes_nothing() {
    assert_fails(writable(2 * MIB, &disk("small/new")), Io, &["small/new", "space"]);
    assert!(listing("small").is_empty());

    fs::write("small/old", "kept").unwrap();
    let device = disk("small/old");
    let earlier = writable(4, &device).unwrap();
    assert_fails(writable(2 * MIB, &device), Io, &["small/old", "space"]);
    assert_eq!(fs::read("small/old").unwrap(), b"kept");
    assert_eq!(contents(&earlier), b"kept");

    // Reserved space stays available after another file fills the disk.
    let mapped = map(&writable(MIB / 2, &device).unwrap());
    fs::write("small/rival", pattern(MIB)).unwrap_err();
    mapped.write(4, &pattern(MIB / 2 - 4)).unwrap();
    device.sync(None).unwrap();
    assert_same(&fs::read("small/old").unwrap(), &[b"kept", &pattern(MIB / 2 - 4)[..]].concat());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_allocation_and_changes_nothing() {
    sandbox!();
    if mount_tmpfs("small", 0, c"size=1m") {
        assert_a_full_disk_changes_nothing();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn space_is_reserved_on_a_file_system_without_fallocate() {
    sandbox!();
    if mount_tmpfs("small", 0, c"size=1m") && fail(libc::SYS_fallocate, libc::EOPNOTSUPP) {
        assert_a_full_disk_changes_nothing();
    }
}

/// The free-space check is failed here, to act like a quota or a race with another process.
#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_turns_out_to_be_full_changes_nothing() {
    sandbox!();
    if mount_tmpfs("small", 0, c"size=1m") && fail(libc::SYS_fstatfs, libc::ENOSYS) {
        assert_a_full_disk_changes_nothing();
        if mount_tmpfs("small", 0, c"size=1m") && fail(libc::SYS_fallocate, libc::EOPNOTSUPP) {
            assert_a_full_disk_changes_nothing();
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_holes_of_a_sparse_file_are_reserved_too() {
    sandbox!();
    if mount_tmpfs("small", 0, c"size=1m") {
        fs::write("small/sparse", "kept").unwrap();
        resize("small/sparse", 2 * MIB);
        assert_fails(writable(2 * MIB, &disk("small/sparse")), Io, &["space"]);
        assert_eq!(size_of_file("small/sparse"), 2 * MIB);
        assert_eq!(fs::read("small/sparse").unwrap()[..4], *b"kept");
    }
}

#[test]
fn a_size_that_no_file_can_have_leaves_no_file() {
    sandbox!();
    for size in [1 << 62, usize::MAX] {
        let kind = writable(size, &disk("new")).unwrap_err().kind();
        assert!(matches!(kind, Io | InvalidArgument), "{kind:?}");
        assert!(!fs::exists("new").unwrap());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_size_limit_gives_an_error_and_not_a_signal() {
    sandbox!();
    let bytes = make_file(2 * MIB);
    let device = disk("file");
    let file = writable(bytes.len(), &device).unwrap();
    limit_file_size(MIB as u64);
    assert_fails(writable(MIB + 1, &disk("new")), Io, &["new"]);
    assert!(!fs::exists("new").unwrap());
    assert_fails(writable(3 * MIB, &device), Io, &["file"]);
    // The limit also holds for bytes that the file already has.
    assert_fails(file.write(MIB, b"x"), Io, &["file"]);
    assert_same(&fs::read("file").unwrap(), &bytes);
    writable(MIB, &disk("new")).unwrap().write(MIB - 1, b"x").unwrap();
}

#[test]
fn a_write_to_a_file_that_has_shrunk_fails_and_does_not_grow_it() {
    sandbox!();
    let bytes = make_file(10_000);
    let device = disk("file");
    let file = writable(bytes.len(), &device).unwrap();
    resize("file", 5000);
    assert_fails(file.write(6000, b"x"), Io, &["file", "shrunk"]);
    // SAFETY: no other queue uses these bytes meanwhile.
    let filled = unsafe { device.queue().fill(&file.view(5000, 8).unwrap(), b"x") };
    assert_fails(filled.and_then(|()| device.sync(None)), Io, &["shrunk"]);
    assert_same(&fs::read("file").unwrap(), &bytes[..5000]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_sync_is_reported_for_freed_buffers_and_on_every_later_sync() {
    sandbox!();
    if !fail(libc::SYS_fdatasync, libc::EIO) {
        return;
    }
    let device = disk("file");
    writable(4, &device).unwrap().write(0, b"data").unwrap();
    for _ in 0..2 {
        assert_fails(device.sync(None), Io, &["file", "Input/output error"]);
    }
    let reader = disk("file");
    assert_eq!(contents(&alloc(4, &reader).unwrap()), b"data");
    reader.sync(None).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn short_writes_are_finished_and_a_failed_one_changes_nothing_outside_its_range() {
    sandbox!();
    let (before, bad) = (make_file(6 * MIB), 5 * MIB as u64);
    let limited = move |offset, _| match bad.saturating_sub(offset) {
        0 => Err(libc::EIO),
        good => Ok(good.min(300_001)),
    };
    if !intercept_transfers(libc::SYS_pwrite64, limited) {
        return;
    }
    let file = writable(before.len(), &disk("file")).unwrap();
    file.write(1, &before[..4 * MIB]).unwrap();
    let expected = [&before[..1], &before[..4 * MIB], &before[4 * MIB + 1..]].concat();
    assert_same(&fs::read("file").unwrap(), &expected);

    let (start, end) = (4 * MIB + 7, 6 * MIB - 7);
    assert_fails(file.write(start, &before[..end - start]), Io, &["file", "Input/output error"]);
    let after = fs::read("file").unwrap();
    assert_same(&after[..start], &expected[..start]);
    assert_same(&after[end..], &expected[end..]);
}

#[test]
#[cfg(target_os = "linux")]
fn another_users_file_is_read_but_is_not_written_until_its_mode_allows() {
    sandbox!();
    fs::write("file", "data").unwrap();
    let allow = |mode| fs::set_permissions("file", PermissionsExt::from_mode(mode)).unwrap();
    allow(0o644);
    let device = disk("file");
    let reader = alloc(4, &device).unwrap();
    as_another_user(|| {
        assert_fails(writable(8, &device), Io, &["file", "ermission denied"]);
        assert_fails(writable(8, &disk("tmp/new")), Io, &["tmp/new", "ermission denied"]);
        assert_eq!(contents(&alloc(4, &disk("file")).unwrap()), b"data");
    });
    allow(0o666);
    if as_another_user(|| writable(8, &device).unwrap().write(0, b"D").unwrap()) {
        assert_eq!((contents(&reader), size_of_file("file")), (b"Data".into(), 8));
    }
}
