//! Systems that restrict executable memory.

use libc::{MS_NOEXEC, PROT_EXEC, PROT_WRITE, SYS_memfd_create, SYS_mmap, SYS_mprotect};
use tgrt::ErrorKind::Unavailable;

use crate::kernel::*;
use crate::loader::{LINKING, assert_links};
use crate::restrictions::{deny, mount_tmpfs, refuse_gaining_execute};
use crate::sandbox::{assert_fails, listing, sandbox, skip_under_qemu};

const NO_FILTERS: &str = "has neither seccomp nor MDWE";

/// Loads a second binary while the first is alive, because the two may share a page.
fn assert_kernels_work() {
    let device = cpu();
    let first = device.compile(storing(7), "k", &Default::default()).unwrap();
    assert_links(&compile_for("native", LINKING, &[]).unwrap());
    assert_eq!(answer(&device, &first, &[]), 7);

    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let both: Vec<_> =
        maps.lines().filter(|line| line.contains("wxp ") || line.contains("wxs ")).collect();
    assert_eq!(both, [""; 0]);
    assert!(!maps.lines().any(|line| line.contains("tgrt-code") && line.contains(" rw")), "{maps}");
    assert!(listing("tmp").is_empty());
}

fn deny_writable_code() -> bool {
    deny(SYS_mmap, PROT_WRITE | PROT_EXEC) && deny(SYS_mprotect, PROT_WRITE | PROT_EXEC)
}

#[test]
fn no_page_is_left_writable_and_executable() {
    sandbox!();
    assert_kernels_work();
}

#[test]
fn kernels_load_where_no_mapping_may_gain_execute() {
    if skip_under_qemu(NO_FILTERS) {
        return;
    }
    sandbox!();
    if refuse_gaining_execute() {
        assert_kernels_work();
    }
}

/// This is the filter of systemd's `MemoryDenyWriteExecute`.
#[test]
fn kernels_load_under_a_seccomp_ban_on_writable_code() {
    if skip_under_qemu(NO_FILTERS) {
        return;
    }
    sandbox!();
    if deny_writable_code() && deny(SYS_mprotect, PROT_EXEC) {
        assert_kernels_work();
    }
}

#[test]
fn kernels_load_when_temporary_and_cache_folders_are_noexec() {
    sandbox!();
    if mount_tmpfs("tmp", MS_NOEXEC, c"") && mount_tmpfs("cache", MS_NOEXEC, c"") {
        assert_kernels_work();
    }
}

#[test]
fn kernels_compile_and_load_without_memfd() {
    if skip_under_qemu(NO_FILTERS) {
        return;
    }
    sandbox!();
    if deny(SYS_memfd_create, 0) && deny_writable_code() {
        each_compiler().for_each(|_| assert_kernels_work());
    }
}

#[test]
fn kernels_load_with_neither_memfd_nor_an_executable_folder() {
    if skip_under_qemu(NO_FILTERS) {
        return;
    }
    sandbox!();
    if mount_tmpfs("tmp", MS_NOEXEC, c"") && deny(SYS_memfd_create, 0) && deny_writable_code() {
        assert_kernels_work();
    }
}

#[test]
fn a_ban_on_all_new_code_is_an_error() {
    if skip_under_qemu(NO_FILTERS) {
        return;
    }
    sandbox!();
    let binary = compile_for("native", storing(1), &[]).unwrap();
    if deny(SYS_mmap, PROT_EXEC) && deny(SYS_mprotect, PROT_EXEC) {
        assert_fails(cpu().load(&binary, "k"), Unavailable, &["executable memory"]);
    }
}
