//! Shared memory. Each test mounts a private `/dev/shm`.

use std::os::unix::fs::MetadataExt;

use tgrt::ErrorKind::{InvalidArgument, Io, NotFound, Unsupported};

use super::*;
use crate::restrictions::{as_another_user, mount_tmpfs};

fn have_own_shm() -> bool {
    mount_tmpfs("/dev/shm", 0, c"size=8m")
}

#[test]
fn shared_memory_is_created_attached_to_and_unlinked() {
    sandbox!();
    if !have_own_shm() {
        return;
    }
    rustix::process::umask(0.into());
    let (owner, guest) = (disk("shm:name"), disk("shm:name"));
    assert_fails(alloc(0, &guest), NotFound, &["name"]);
    assert!(listing("/dev/shm").is_empty());
    let made = map(&writable(5 * MIB, &owner).unwrap());
    assert_eq!(fs::metadata("/dev/shm/name").unwrap().mode() & 0o7777, 0o600);
    made.write(0, &pattern(5 * MIB)).unwrap();
    owner.sync(None).unwrap();
    let attached = alloc(5 * MIB, &guest).unwrap();
    assert_same(&copied_to_cpu(&attached), &pattern(5 * MIB));
    assert_fails(attached.write(0, b"x"), InvalidArgument, &["read-only"]);

    guest.unlink().unwrap();
    assert!(listing("/dev/shm").is_empty());
    assert_fails(owner.unlink(), NotFound, &["name"]);
    assert_fails(alloc(1, &guest), NotFound, &["name"]);
    assert_eq!(contents(&writable(4, &owner).unwrap()), [0; 4]);
    made.write(0, b"live").unwrap();
    assert_eq!(contents(&attached.view(0, 4).unwrap()), b"live");
}

#[test]
fn shared_memory_outlives_its_device_and_is_closed_to_other_users() {
    sandbox!();
    if have_own_shm() {
        writable(4, &disk("shm:name")).unwrap().write(0, b"mine").unwrap();
        as_another_user(|| {
            assert_fails(alloc(4, &disk("shm:name")), Io, &["name", "ermission denied"]);
            assert_fails(disk("shm:name").unlink(), Io, &["name"]);
        });
        assert_eq!(fs::read("/dev/shm/name").unwrap(), b"mine");
    }
}

#[test]
fn full_shared_memory_fails_the_allocation_and_leaves_no_name() {
    sandbox!();
    if have_own_shm() {
        let device = disk("shm:name");
        assert_fails(writable(9 * MIB, &device), Io, &["name", "space"]);
        assert!(listing("/dev/shm").is_empty());
        let mapped = map(&writable(MIB, &device).unwrap());
        assert_fails(writable(9 * MIB, &device), Io, &["name", "space"]);
        assert_eq!(size_of_file("/dev/shm/name"), MIB);
        fs::write("/dev/shm/rival", vec![1; 8 * MIB]).unwrap_err();
        mapped.write(0, &pattern(MIB)).unwrap();
        assert_same(&fs::read("/dev/shm/name").unwrap(), &pattern(MIB));
    }
}

#[test]
fn a_name_that_is_not_one_word_is_refused() {
    sandbox!();
    if have_own_shm() {
        fs::create_dir("/dev/shm/a").unwrap();
        for name in ["", "a/b", "a/../b", ".", ".."] {
            let opened = Device::open(format!("DISK:shm:{name}"));
            assert_fails(opened.and_then(|device| writable(1, &device)), InvalidArgument, &[]);
        }
        assert_eq!((listing("/dev/shm").len(), listing("/dev/shm/a").len()), (1, 0));
    }
}

#[test]
fn only_shared_memory_is_unlinked() {
    sandbox!();
    fs::write("file", "data").unwrap();
    for device in [disk("file"), cpu()] {
        assert_fails(device.unlink(), Unsupported, &["shared memory"]);
    }
    assert_eq!(fs::read("file").unwrap(), b"data");
}
