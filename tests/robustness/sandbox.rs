//! Runs a test in its own process and folder, so that the test can change settings, limits and the
//! environment, and never touches the user's cache.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tgrt::ErrorKind;

use crate::support;
pub use crate::support::{run as output_of, skip};

const INSIDE: &str = "TGRT_TEST_SANDBOXED";
/// This limit only turns a hang into a failure.
const WATCHDOG_SECONDS: u32 = 300;

/// Runs the rest of the test in a new process, whose working folder holds only `tmp`.
macro_rules! sandbox {
    () => {
        if $crate::sandbox::is_inside() {
            $crate::sandbox::arm_watchdog();
        } else {
            return $crate::sandbox::run_this_test_inside();
        }
    };
}
pub(crate) use sandbox;

pub fn is_inside() -> bool {
    std::env::var_os(INSIDE).is_some()
}

pub fn arm_watchdog() {
    // Some tests count the process's threads, so this uses a signal where there is one.
    #[cfg(unix)]
    // SAFETY: it only arms a timer.
    unsafe {
        libc::alarm(WATCHDOG_SECONDS)
    };
    #[cfg(windows)]
    std::thread::spawn(|| {
        std::thread::sleep(std::time::Duration::from_secs(WATCHDOG_SECONDS.into()));
        std::process::abort();
    });
}

pub fn run_this_test_inside() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tmp")).unwrap();
    let mut command = target_command(std::env::current_exe().unwrap());
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"TGRT_") {
            command.env_remove(name);
        }
    }
    let output = command
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .current_dir(&folder)
        .env(INSIDE, "1")
        .envs(["HOME", "LOCALAPPDATA"].map(|name| (name, folder.path().join("home"))))
        .envs(["TMPDIR", "TMP"].map(|name| (name, folder.path().join("tmp"))))
        .env("TGRT_CACHE_DIR", folder.path().join("cache"))
        .env_remove("XDG_CACHE_HOME")
        .output()
        .unwrap();
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    assert!(stdout.contains("ok. 1 passed"), "{}\n{stdout}{stderr}", output.status);
    assert!(output.status.success(), "{}\n{stderr}", output.status);
    for (_, reason) in stderr.lines().filter_map(|line| line.split_once(": skipped: ")) {
        skip(reason);
    }
}

/// Runs a program that was built for the same target as the tests, so through Cargo's runner.
pub fn target_command(program: impl AsRef<OsStr>) -> Command {
    let runner = support::runner();
    let mut words = runner.split_whitespace().map(OsStr::new).chain([program.as_ref()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

pub fn tool() -> Command {
    target_command(support::tool_path())
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Whether the test runs under qemu, which has the given `flaw`. The native run covers such a test,
/// so this reports it but does not fail in CI.
pub fn skip_under_qemu(flaw: &str) -> bool {
    let emulated = cfg!(target_os = "linux") && support::is_cross();
    if emulated {
        support::report(&format!("not run, as qemu-user {flaw}"));
    }
    emulated
}

/// Returns the first of `names` that is on the `PATH`. Calls [`skip`] if none is.
pub fn program(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let files = names.iter().map(|name| format!("{name}{}", std::env::consts::EXE_SUFFIX));
    let mut paths = files.flat_map(|file| folders.iter().map(move |path| path.join(&file)));
    paths.find(|path| path.is_file()).or_else(|| {
        skip(&format!("{} is not installed", names[0]));
        None
    })
}

pub fn set_env(name: &str, value: Option<&OsStr>) {
    assert!(is_inside());
    // SAFETY: a sandbox runs one test, and nothing else in it reads the environment meanwhile.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// Sets a variable for this process and its children.
pub fn export(name: &str, value: impl AsRef<OsStr>) {
    set_env(name, Some(value.as_ref()));
}

/// Writes a shell script, and returns its absolute path.
#[cfg(unix)]
pub fn script(path: impl AsRef<Path>, body: &str) -> PathBuf {
    use std::os::unix::fs::PermissionsExt;
    let path = std::path::absolute(path).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// Writes `bytes` at `offset` in a file, creating the file if necessary.
pub fn write_at(path: &str, offset: u64, bytes: &[u8]) {
    let mut file = fs::File::options().write(true).create(true).truncate(false).open(path).unwrap();
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes)).unwrap();
}

/// Returns a folder's entries, sorted. A missing folder has none.
pub fn listing(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: tgrt::Result<T>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "{phrase:?} is not in: {error}");
    }
}
