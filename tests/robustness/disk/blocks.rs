//! Block devices. A loop device's backing file also shows which writes have reached the drive.

use tgrt::ErrorKind::{InvalidArgument, Io};

use super::*;
use crate::restrictions::{loop_device, mount_tmpfs};

#[test]
fn a_block_device_is_read_and_written_and_never_resized() {
    sandbox!();
    let mut bytes = make_file(5 * MIB);
    let Some((path, _held)) = loop_device("file", 512) else { return };
    let device = disk(&path);
    assert_eq!(device.info().unwrap().memory_size, bytes.len() as u64);
    for larger in [alloc(bytes.len() + 1, &device), writable(bytes.len() + 1, &device)] {
        assert_fails(larger, InvalidArgument, &[&path]);
    }
    let all = alloc(bytes.len(), &device).unwrap();
    assert_same(&copied_to_cpu(&all.view(3, bytes.len() - 4).unwrap()), &bytes[3..bytes.len() - 1]);
    writable(1000, &device).unwrap().write(510, b"data").unwrap();
    bytes[510..514].copy_from_slice(b"data");
    assert_same(&contents(&map(&all)), &bytes);
}

#[test]
fn a_sync_puts_writes_on_the_drive_whether_plain_mapped_or_freed() {
    sandbox!();
    fs::write("file", vec![b'.'; MIB]).unwrap();
    let Some((path, _held)) = loop_device("file", 512) else { return };
    let device = disk(&path);
    let on_the_drive = || text(&fs::read("file").unwrap()[..4]);
    let file = writable(4, &device).unwrap();
    let mapped = map(&file);
    file.write(0, b"a").unwrap();
    device.sync(None).unwrap();
    assert_eq!(on_the_drive(), "a...");
    mapped.write(1, b"b").unwrap();
    device.sync(None).unwrap();
    assert_eq!(on_the_drive(), "ab..");
    drop(file);
    device.sync(None).unwrap();
    mapped.write(2, b"c").unwrap();
    drop(mapped);
    device.sync(None).unwrap();
    assert_eq!(on_the_drive(), "abc.");
}

#[test]
fn writes_that_the_drive_loses_fail_every_later_sync() {
    sandbox!();
    if !mount_tmpfs("small", 0, c"size=64k") {
        return;
    }
    File::create("small/thin").unwrap().set_len(MIB as u64).unwrap();
    fs::write("small/rival", pattern(MIB)).unwrap_err();
    let Some((path, _held)) = loop_device("small/thin", 512) else { return };
    let device = disk(&path);
    writable(4096, &device).unwrap().write(0, &pattern(4096)).unwrap();
    // The kernel reports the error only once, so libtgrt must remember it.
    for _ in 0..3 {
        assert_fails(device.sync(None), Io, &[&path]);
    }
}

/// Such a drive refuses direct reads that are aligned only to a page.
#[test]
fn a_drive_with_huge_sectors_gives_exact_bytes() {
    sandbox!();
    let bytes = make_file(6 * MIB);
    let Some((path, _held)) = loop_device("file", 16 << 10) else { return };
    let all = alloc(bytes.len(), &disk(&path)).unwrap();
    for start in [0, 4096, 4097] {
        if evict(&path, bytes.len()) {
            let size = 5 * MIB + 4096;
            assert_same(&copied_to_cpu(&all.view(start, size).unwrap()), &bytes[start..][..size]);
            assert!(cached(&path, bytes.len()) >= MIB, "no read was refused");
        }
    }
}
