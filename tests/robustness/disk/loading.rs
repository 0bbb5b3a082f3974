//! Large reads: direct I/O, each fallback from it, and batches with progress callbacks.
//!
//! The page cache shows which path ran, because only a direct read leaves an uncached (cold) file
//! uncached.

use std::os::unix::fs::FileExt;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tgrt::ErrorKind::{InvalidArgument, Io};

use super::*;
use crate::restrictions::*;

const SIZE: usize = 12 * MIB + 4097;

fn load(destination: &Buffer, source: &Buffer) -> Result<()> {
    // SAFETY: nothing else uses these buffers meanwhile.
    unsafe { tgrt::load(&[(destination.clone(), source.clone())], |_, _| Ok(())) }
}

fn loaded(source: &Buffer) -> Vec<u8> {
    let destination = alloc(source.size(), &cpu()).unwrap();
    load(&destination, source).unwrap();
    contents(&destination)
}

const WAYS: [fn(&Buffer) -> Vec<u8>; 3] = [contents, copied_to_cpu, loaded];

/// Reads a cold file in each way, aligned and not, and checks the bytes and the path taken.
fn assert_cold_reads_are_exact(direct: bool) {
    let bytes = make_file(SIZE);
    let file = alloc(SIZE, &disk("file")).unwrap();
    for (way, read) in WAYS.iter().enumerate() {
        for start in [0, 4099] {
            if !evict("file", SIZE) {
                return;
            }
            assert_same(&read(&file.view(start, SIZE - start).unwrap()), &bytes[start..]);
            let cached = cached("file", SIZE);
            let as_expected = if direct { cached < SIZE / 4 } else { cached > SIZE * 3 / 4 };
            assert!(as_expected, "way {way} from {start} left {cached} bytes cached");
        }
    }
}

/// Returns the number of bytes that this process has read from drives.
fn read_from_drives() -> usize {
    // SAFETY: the struct is plain data, which the call fills.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_SELF, &mut usage), 0);
        usage.ru_inblock as usize * 512
    }
}

#[test]
fn cold_data_is_read_directly() {
    sandbox!();
    assert_cold_reads_are_exact(!skip_under_qemu("has no io_uring"));
}

#[test]
fn cached_data_is_not_read_from_the_drive_again() {
    sandbox!();
    let bytes = make_file(SIZE);
    let file = alloc(SIZE, &disk("file")).unwrap();
    let before = read_from_drives();
    for read in WAYS {
        assert_same(&read(&file), &bytes);
    }
    assert!(read_from_drives() - before < SIZE / 4);
}

/// The kernel does not report which pages are cached for a file that the caller may not write.
#[test]
fn another_users_file_is_read_directly_when_cold_and_from_the_cache_when_not() {
    sandbox!();
    let bytes = make_file(4 * SIZE);
    let read = || assert_same(&loaded(&alloc(bytes.len(), &disk("file")).unwrap()), &bytes);
    let before = read_from_drives();
    if skip_under_qemu("has no io_uring") || !as_another_user(read) {
        return;
    }
    assert!(read_from_drives() - before < SIZE);
    if evict("file", bytes.len()) && as_another_user(read) {
        let cached = cached("file", bytes.len());
        assert!(cached < 2 * SIZE, "{cached}");
    }
}

#[test]
fn a_setting_switches_direct_reads_off() {
    sandbox!();
    export("TGRT_DIRECT_READS", "0");
    assert_cold_reads_are_exact(false);
}

#[test]
fn reads_fall_back_when_io_uring_is_denied() {
    sandbox!();
    if fail(libc::SYS_io_uring_setup, libc::EPERM) {
        assert_cold_reads_are_exact(false);
    }
}

#[test]
fn reads_fall_back_when_a_ring_is_granted_but_cannot_be_entered() {
    sandbox!();
    if fail(libc::SYS_io_uring_enter, libc::EPERM) {
        assert_cold_reads_are_exact(false);
    }
}

#[test]
fn reads_fall_back_when_a_direct_open_is_refused() {
    sandbox!();
    if refuse_direct_opens() {
        assert_cold_reads_are_exact(false);
    }
}

#[test]
fn reads_need_no_locked_memory() {
    sandbox!();
    limit_locked_memory(0);
    let bytes = make_file(SIZE);
    if evict("file", SIZE) {
        assert_same(&loaded(&alloc(SIZE, &disk("file")).unwrap()), &bytes);
    }
}

#[test]
fn short_and_interrupted_reads_are_finished() {
    sandbox!();
    let mut calls = 0;
    let limited = move |_, _| {
        calls += 1;
        if calls % 5 == 0 { Err(libc::EINTR) } else { Ok(300_001) }
    };
    export("TGRT_DIRECT_READS", "0");
    if intercept_transfers(libc::SYS_pread64, limited) {
        assert_cold_reads_are_exact(false);
    }
}

#[test]
fn a_bad_sector_fails_the_load_without_writing_outside_its_destination() {
    sandbox!();
    let (bytes, bad) = (make_file(SIZE), 7 * MIB as u64);
    let limited = move |offset: u64, length| {
        if (offset..offset + length).contains(&bad) { Err(libc::EIO) } else { Ok(length) }
    };
    if !intercept_transfers(libc::SYS_pread64, limited) {
        return;
    }
    let (file, memory) = (alloc(SIZE, &disk("file")).unwrap(), buffer(&cpu(), &vec![7; SIZE + 2]));
    assert_fails(load(&memory.view(1, SIZE).unwrap(), &file), Io, &["file", "Input/output error"]);
    let after = contents(&memory);
    assert_eq!([after[0], after[SIZE + 1]], [7, 7]);
    assert_same(&loaded(&file.view(0, 7 * MIB).unwrap()), &bytes[..7 * MIB]);
}

#[test]
fn a_cold_file_that_has_shrunk_fails_the_load() {
    sandbox!();
    make_file(SIZE);
    let (file, memory) = (alloc(SIZE, &disk("file")).unwrap(), alloc(SIZE + 1, &cpu()).unwrap());
    for size in [SIZE - 1, 8 * MIB + 1, 8 * MIB, 1] {
        resize("file", size);
        for start in [0, 1] {
            if evict("file", size) {
                assert_fails(load(&memory.view(start, SIZE).unwrap(), &file), Io, &["shrunk"]);
            }
        }
    }
}

#[test]
fn a_direct_read_is_of_the_file_that_was_opened_and_not_of_its_replacement() {
    sandbox!();
    let bytes = make_file(SIZE);
    let file = alloc(SIZE, &disk("file")).unwrap();
    if evict("file", SIZE) {
        fs::write("download", vec![0; SIZE]).unwrap();
        fs::rename("download", "file").unwrap();
        assert_same(&loaded(&file), &bytes);
    }
}

#[test]
fn a_direct_read_sees_writes_that_are_not_yet_on_the_drive() {
    sandbox!();
    let mut bytes = make_file(SIZE);
    let file = writable(SIZE, &disk("file")).unwrap();
    if evict("file", SIZE) {
        file.write(5 * MIB + 1, b"plain").unwrap();
        bytes[5 * MIB + 1..][..5].copy_from_slice(b"plain");
        assert_same(&loaded(&file), &bytes);
    }
}

/// More than a load has in flight at once.
const LONG: usize = 160 * MIB;

fn long_cold_file() -> Buffer {
    File::create("file").unwrap().set_len(LONG as u64).unwrap();
    alloc(LONG, &disk("file")).unwrap()
}

#[test]
fn progress_rises_to_the_total_on_the_calling_thread() {
    sandbox!();
    let (file, memory) = (long_cold_file(), alloc(LONG, &cpu()).unwrap());
    let items = [(memory, file), (alloc(3, &cpu()).unwrap(), buffer(&cpu(), b"abc"))];
    for _cold_then_warm in 0..2 {
        let (caller, mut seen) = (std::thread::current().id(), Vec::new());
        let note = |done, total| {
            assert_eq!((std::thread::current().id(), total), (caller, LONG as u64 + 3));
            seen.push(done);
            Ok(())
        };
        // SAFETY: nothing else uses these buffers meanwhile.
        unsafe { tgrt::load(&items, note) }.unwrap();
        assert!(seen.is_sorted() && seen.last() == Some(&(LONG as u64 + 3)), "{seen:?}");
        assert!(seen.iter().any(|&done| done > 3 && done < LONG as u64), "{seen:?}");
        std::io::copy(&mut File::open("file").unwrap(), &mut std::io::sink()).unwrap();
    }
}

#[test]
fn an_error_from_progress_ends_the_load_with_nothing_left_in_flight() {
    sandbox!();
    let (file, memory) = (long_cold_file(), buffer(&cpu(), &vec![7; LONG]));
    let (items, mut refusals) = ([(memory.clone(), file.clone())], 0);
    let cancel = |done, _| {
        refusals += u32::from(done > 0);
        if done > 0 { Device::open("DISK:").map(drop) } else { Ok(()) }
    };
    // SAFETY: nothing else uses these buffers meanwhile.
    assert_fails(unsafe { tgrt::load(&items, cancel) }, InvalidArgument, &["path"]);
    assert_eq!(refusals, 1);
    let at_return = contents(&memory);
    assert!(at_return.contains(&7) && at_return.contains(&0));
    assert_eq!(loaded(&file.view(0, 5 * MIB).unwrap()).len(), 5 * MIB);
    assert_same(&contents(&memory), &at_return);
}

#[test]
fn a_file_that_shrinks_during_a_load_fails_it() {
    sandbox!();
    let items = [(alloc(LONG, &cpu()).unwrap(), long_cold_file())];
    let shrink = |done, _| {
        if done > 0 {
            resize("file", MIB + 1);
        }
        Ok(())
    };
    // SAFETY: nothing else uses these buffers meanwhile.
    assert_fails(unsafe { tgrt::load(&items, shrink) }, Io, &["shrunk"]);
}

#[test]
fn staging_is_bounded_however_long_the_copy() {
    sandbox!();
    let peak = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_matches([' ', '\t', 'k', 'B']).parse::<usize>().unwrap() << 10
    };
    let (file, before) = (long_cold_file(), peak());
    let copy = writable(LONG + 1, &disk("copy")).unwrap();
    load(&copy.view(1, LONG).unwrap(), &file).unwrap();
    assert!(peak() - before < 128 * MIB, "{} MiB", (peak() - before) / MIB);
}

/// An offset or a length up to `most`, often on or beside a boundary.
fn position(most: usize) -> impl Strategy<Value = usize> {
    let near = move |unit: usize| {
        (0..=most / unit, 0..4_usize)
            .prop_map(move |(n, off)| (n * unit + [0, 0, 1, unit - 1][off]).min(most))
    };
    prop_oneof![0..=most, near(512), near(4096), near(MIB)]
}

#[test]
fn any_ranges_of_a_partly_cached_file_load_exactly_and_touch_nothing_else() {
    sandbox!();
    let bytes = make_file(SIZE);
    let (file, device) = (alloc(SIZE, &disk("file")).unwrap(), cpu());
    if !evict("file", SIZE) {
        return;
    }
    let plain = File::open("file").unwrap();
    rustix::fs::fadvise(&plain, 0, None, rustix::fs::Advice::Random).unwrap();
    let length = prop_oneof![3 => position(SIZE), 1 => position(10_000)];
    let ranges = prop::collection::vec((position(SIZE / 2), length, position(8192)), 1..4);
    let warmed = prop::collection::vec((position(SIZE), position(SIZE / 2)), 0..3);
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(6), None);
    let config = Config { cases: 48, rng_seed, failure_persistence, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(ranges, warmed), |(ranges, warmed)| {
        evict("file", SIZE);
        for (start, length) in warmed {
            plain.read_at(&mut vec![0; length], start as u64).unwrap();
        }
        let (mut items, mut checks) = (Vec::new(), Vec::new());
        for (start, length, margin) in ranges {
            let length = length.min(SIZE - start);
            let mut expected = vec![7; margin + length + 4096];
            let memory = buffer(&device, &expected);
            expected[margin..][..length].copy_from_slice(&bytes[start..][..length]);
            items.push((memory.view(margin, length).unwrap(), file.view(start, length).unwrap()));
            checks.push((memory, expected));
        }
        // SAFETY: nothing else uses these buffers meanwhile.
        unsafe { tgrt::load(&items, |_, _| Ok(())) }.unwrap();
        checks.iter().for_each(|(memory, expected)| assert_same(&contents(memory), expected));
        Ok(())
    });
    outcome.unwrap();
}
