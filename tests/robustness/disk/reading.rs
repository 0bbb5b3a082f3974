//! Files that are missing, short, changing, huge or not files at all.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tgrt::ErrorKind::{InvalidArgument, Io, NotFound};

use super::*;
#[cfg(target_os = "linux")]
use crate::restrictions::{make_fifo, obey_permissions};
use crate::source::awkward_names;

#[test]
fn a_missing_file_is_not_created_and_is_found_once_it_exists() {
    sandbox!();
    let device = disk("later");
    assert_fails(alloc(0, &device), NotFound, &["later"]);
    assert_fails(device.info(), NotFound, &["later"]);
    assert!(!fs::exists("later").unwrap());
    fs::write("later", "here").unwrap();
    assert_fails(alloc(0, &disk("later/below")), NotFound, &["later/below"]);
    std::env::set_current_dir("tmp").unwrap();
    assert_eq!(contents(&alloc(4, &device).unwrap()), b"here");
}

#[test]
fn a_size_past_the_end_is_refused_until_the_file_grows() {
    sandbox!();
    fs::write("file", "abc").unwrap();
    let device = disk("file");
    let _open = alloc(3, &device).unwrap();
    for size in [4, 1 << 40] {
        assert_fails(alloc(size, &device), InvalidArgument, &["has only 3"]);
    }
    assert_eq!(fs::read("file").unwrap(), b"abc");
    fs::write("file", "abcd").unwrap();
    assert_eq!(contents(&alloc(4, &device).unwrap()), b"abcd");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_read_once_its_mode_allows_and_is_never_changed() {
    sandbox!();
    obey_permissions();
    fs::write("file", "data").unwrap();
    let device = disk("file");
    fs::set_permissions("file", Permissions::from_mode(0o000)).unwrap();
    assert_fails(alloc(4, &device), Io, &["file", "ermission denied"]);
    for mode in [0o444, 0o666] {
        fs::set_permissions("file", Permissions::from_mode(mode)).unwrap();
        let file = alloc(4, &device).unwrap();
        assert_fails(file.write(0, b"x"), InvalidArgument, &["TG_MEM_WRITE_FILE"]);
        // SAFETY: no other queue uses these bytes meanwhile.
        assert_fails(unsafe { device.queue().fill(&file, b"x") }, InvalidArgument, &["read-only"]);
        assert_fails(file.copy_from(&buffer(&cpu(), b"else")), InvalidArgument, &["read-only"]);
        assert_eq!(contents(&file), b"data");
    }
}

#[test]
fn odd_sizes_and_offsets_give_exact_bytes() {
    sandbox!();
    for size in [0, 1, 4097, (9 << 20) + 1] {
        let bytes = pattern(size);
        fs::write("file", &bytes).unwrap();
        let file = alloc(size, &disk("file")).unwrap();
        assert!(contents(&file) == bytes && copied_to_cpu(&file) == bytes, "{size}");
        let tail = file.view(size / 3, size - size / 3).unwrap();
        assert!(copied_to_cpu(&tail) == bytes[size / 3..], "{size}");
    }
}

#[test]
fn a_file_that_shrinks_gives_an_error_and_not_a_signal() {
    sandbox!();
    let bytes = pattern(8 << 20);
    fs::write("file", &bytes).unwrap();
    let file = alloc(bytes.len(), &disk("file")).unwrap();
    File::options().write(true).open("file").unwrap().set_len(5000).unwrap();
    assert_fails(file.read(4990, &mut [0; 11]), Io, &["shrunk"]);
    assert_eq!(contents(&file.view(0, 5000).unwrap()), bytes[..5000]);

    let device = cpu();
    let copy = alloc(bytes.len(), &device).unwrap();
    // SAFETY: no other queue uses these bytes meanwhile.
    let copied = unsafe { device.queue().copy(&copy, &file) }.and_then(|()| device.sync(None));
    assert_fails(copied, Io, &["shrunk"]);
}

#[test]
fn a_replaced_file_is_seen_by_new_buffers_and_not_by_old_ones() {
    sandbox!();
    fs::write("file", "old").unwrap();
    let device = disk("file");
    let old = alloc(3, &device).unwrap();
    fs::write("download", "newer").unwrap();
    // Wine, and Windows on some file systems, cannot rename onto a file that is open.
    #[cfg(windows)]
    fs::rename("file", "previous").unwrap();
    fs::rename("download", "file").unwrap();
    assert_eq!(contents(&alloc(5, &device).unwrap()), b"newer");
    fs::remove_file("file").unwrap();
    assert_fails(alloc(3, &device), NotFound, &["file"]);
    assert_eq!(contents(&old), b"old");
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_not_a_file_is_refused_without_blocking() {
    sandbox!();
    make_fifo("pipe");
    for (path, what) in
        [("tmp", "a directory"), ("pipe", "a FIFO"), ("/dev/null", "a character device")]
    {
        assert_fails(alloc(0, &disk(path)), InvalidArgument, &[path, what]);
        assert_fails(writable(1, &disk(path)), InvalidArgument, &[path, what]);
    }
}

#[test]
#[cfg(unix)]
fn a_dangling_link_is_reported_and_nothing_is_created_through_it() {
    sandbox!();
    std::os::unix::fs::symlink("gone", "model").unwrap();
    let device = disk("model");
    assert_fails(alloc(0, &device), NotFound, &["model", "link"]);
    assert_fails(writable(4, &device), NotFound, &["model", "link"]);
    assert!(!fs::exists("gone").unwrap());
    fs::write("gone", "back").unwrap();
    writable(5, &device).unwrap().write(4, b"!").unwrap();
    assert_eq!(fs::read("gone").unwrap(), b"back!");
    assert!(Path::new("model").is_symlink());
}

#[test]
fn offsets_past_2_and_4_gib_give_exact_bytes() {
    sandbox!();
    const SIZE: usize = (5 << 30) + 3;
    let marks = [(2 << 30) - 4, (4 << 30) - 4, (4 << 30) + 4097, SIZE - 8];
    for at in marks {
        write_at("sparse", at as u64, &at.to_le_bytes());
    }
    let device = disk("sparse");
    assert_eq!(device.info().unwrap().memory_size, SIZE as u64);
    let file = alloc(SIZE, &device).unwrap();
    for at in marks {
        let mut bytes = [0; 8];
        file.read(at, &mut bytes).unwrap();
        assert_eq!(usize::from_le_bytes(bytes), at);
        let outer = file.view(at / 2, SIZE - at / 2).unwrap();
        assert_eq!(copied_to_cpu(&outer.view(at - at / 2, 8).unwrap()), bytes);
    }
}

#[test]
fn all_that_follows_the_prefix_is_the_path() {
    sandbox!();
    let edges: &[_] = if cfg!(windows) { &[" edge"] } else { &["a:0", "./shm:x", " edge "] };
    for name in awkward_names().into_iter().chain(edges.iter().map(OsStr::new)) {
        fs::write(Path::new(name), name.as_encoded_bytes()).unwrap();
        assert_eq!(contents(&alloc(name.len(), &disk(name)).unwrap()), name.as_encoded_bytes());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn buffers_share_one_descriptor_which_closes_with_the_last() {
    sandbox!();
    fs::write("file", "data").unwrap();
    let open = || listing("/proc/self/fd").len();
    let (before, device) = (open(), disk("file"));
    let buffers: Vec<_> = (0..2000).map(|_| alloc(4, &device).unwrap()).collect();
    assert_eq!(open(), before + 1);
    drop(buffers);
    assert_eq!(open(), before);
}
