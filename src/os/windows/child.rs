//! Starts child processes, and ends them.
//!
//! `std::process::Command` lets a child inherit all of the host's inheritable handles, and cannot
//! start it inside a job, so this calls `CreateProcessW` directly. Each child has a job of its own.
//! Windows kills a job's processes when its handle is closed, which it is however the host ends.

use std::ffi::OsString;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    self as codes, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::JobObjects::{
    CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DeleteProcThreadAttributeList,
    EXTENDED_STARTUPINFO_PRESENT, GetExitCodeProcess, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROC_THREAD_ATTRIBUTE_JOB_LIST, PROCESS_INFORMATION,
    STARTF_FORCEOFFFEEDBACK, STARTF_USESTDHANDLES, STARTUPINFOEXW, UpdateProcThreadAttribute,
    WaitForSingleObject,
};

use super::futex::milliseconds;
use super::{check, command_line, file, owned, wide, wide_path};
use crate::os::outcome::{Cause, Exit, Fault};

/// How long to wait for killed processes to go. One that is stuck in a driver may never do so.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The environment variables that a child is given.
pub(super) fn environment() -> Vec<(OsString, OsString)> {
    let mut variables = std::env::vars_os().collect();
    // The library parses compilers' messages, so they must not be translated.
    set_variable(&mut variables, "LANGUAGE", "C".into());
    variables
}

/// Sets a variable, replacing any whose name differs only in case.
pub(super) fn set_variable(variables: &mut Vec<(OsString, OsString)>, name: &str, value: OsString) {
    variables.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
    variables.push((name.into(), value));
}

/// Decodes a process's exit code. A process that crashes exits with the code of its exception.
pub fn exit_from_status(status: u32) -> Exit {
    let number = status as i32;
    let fault = match number {
        codes::STATUS_ACCESS_VIOLATION
        | codes::STATUS_IN_PAGE_ERROR
        | codes::STATUS_STACK_OVERFLOW => Some(Fault::BadAddress),
        codes::STATUS_DATATYPE_MISALIGNMENT => Some(Fault::MisalignedAddress),
        codes::STATUS_ILLEGAL_INSTRUCTION
        | codes::STATUS_PRIVILEGED_INSTRUCTION
        | codes::STATUS_BREAKPOINT => Some(Fault::BadInstruction),
        _ if status >> 28 == 0xc => None,
        _ => return Exit::Code(number),
    };
    Exit::Killed(Cause { kind: "exception", number, fault })
}

pub(super) struct Command<'a> {
    program: &'a Path,
    args: &'a [OsString],
    pub variables: Vec<(OsString, OsString)>,
    standard: [BorrowedHandle<'a>; 3],
}

impl<'a> Command<'a> {
    /// The child gets `standard` as its input, output and error, and inherits no other handle.
    pub fn new(program: &'a Path, args: &'a [OsString], standard: [BorrowedHandle<'a>; 3]) -> Self {
        Self { program, args, variables: environment(), standard }
    }

    pub fn spawn(self) -> io::Result<Child> {
        let program = application_name(self.program)?;
        let mut line = command_line::join(self.program, self.args)?;
        let variables = environment_block(self.variables)?;
        let job = new_job()?;

        // The copies exist only during this call, since a child that the host starts meanwhile
        // could inherit them too.
        let [input, output, error] = self.standard.map(inheritable_copy);
        let copies = [input?, output?, error?];
        let handles = copies.each_ref().map(AsRawHandle::as_raw_handle);
        let jobs = [job.as_raw_handle()];
        let mut attributes = Attributes::new(&[
            (PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &handles),
            (PROC_THREAD_ATTRIBUTE_JOB_LIST, &jobs),
        ])?;

        let list = attributes.list.as_mut_ptr().cast();
        let mut startup = STARTUPINFOEXW { lpAttributeList: list, ..Default::default() };
        let basic = &mut startup.StartupInfo;
        basic.cb = size_of::<STARTUPINFOEXW>() as u32;
        basic.dwFlags = STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK;
        [basic.hStdInput, basic.hStdOutput, basic.hStdError] = handles;
        // The child gets a hidden console, which its own children share, and which keeps the host's
        // Ctrl+C from reaching it.
        let flags = CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
        let mut started = PROCESS_INFORMATION::default();
        // SAFETY: each string ends in a NUL, the command line is writable, and the handles that the
        // call returns are ours.
        unsafe {
            check(CreateProcessW(
                program.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                true.into(),
                flags,
                variables.as_ptr().cast(),
                ptr::null(),
                (&raw const startup).cast(),
                &mut started,
            ))?;
            drop(owned(started.hThread));
            Ok(Child { process: owned(started.hProcess)?, job })
        }
    }
}

fn application_name(program: &Path) -> io::Result<Vec<u16>> {
    let program = std::path::absolute(program)?;
    // Windows would give a batch file to cmd.exe, which expands and runs parts of the arguments.
    if !file::has_program_extension(&program) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not an .exe file"));
    }
    wide_path(&program)
}

/// `NAME=value` strings, sorted by name as Windows requires, and then an empty one.
fn environment_block(mut variables: Vec<(OsString, OsString)>) -> io::Result<Vec<u16>> {
    variables.sort_by_cached_key(|(name, _)| name.to_ascii_uppercase());
    let mut block = Vec::new();
    for (name, value) in variables {
        block.extend(wide(&[name, value].join("=".as_ref()))?);
    }
    block.push(0);
    Ok(block)
}

fn inheritable_copy(handle: BorrowedHandle<'_>) -> io::Result<OwnedHandle> {
    let copy = handle.try_clone_to_owned()?;
    let flag = HANDLE_FLAG_INHERIT;
    // SAFETY: the handle is open.
    check(unsafe { SetHandleInformation(copy.as_raw_handle(), flag, flag) }).map(|()| copy)
}

fn new_job() -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // The second flag keeps a crash from opening a dialog box and waiting for the user.
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    // SAFETY: the handle is new, and the pointer and size describe `limits`.
    unsafe {
        let job = owned(CreateJobObjectW(ptr::null(), ptr::null()))?;
        check(SetInformationJobObject(
            job.as_raw_handle(),
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        ))?;
        Ok(job)
    }
}

/// A list of attributes for a new process. The list points into the arrays that it was made from.
struct Attributes<'a> {
    list: Vec<u128>,
    _values: std::marker::PhantomData<&'a [HANDLE]>,
}

impl<'a> Attributes<'a> {
    fn new(values: &[(u32, &'a [HANDLE])]) -> io::Result<Self> {
        let (count, mut size) = (values.len() as u32, 0);
        // SAFETY: with no list, the call only reports the size.
        unsafe { InitializeProcThreadAttributeList(ptr::null_mut(), count, 0, &mut size) };
        let mut list = vec![0; size.div_ceil(size_of::<u128>())];
        let start = list.as_mut_ptr().cast();
        // SAFETY: the list has the size that was reported.
        check(unsafe { InitializeProcThreadAttributeList(start, count, 0, &mut size) })?;
        let attributes = Self { list, _values: std::marker::PhantomData };
        for &(name, handles) in values {
            let (value, size) = (handles.as_ptr().cast(), size_of_val(handles));
            let (old_value, old_size) = (ptr::null_mut(), ptr::null());
            // SAFETY: the list has room, and `handles` outlives it.
            check(unsafe {
                UpdateProcThreadAttribute(start, 0, name as usize, value, size, old_value, old_size)
            })?;
        }
        Ok(attributes)
    }
}

impl Drop for Attributes<'_> {
    fn drop(&mut self) {
        // SAFETY: the list was initialised.
        unsafe { DeleteProcThreadAttributeList(self.list.as_mut_ptr().cast()) };
    }
}

/// A process. Dropping it kills the process and all that it started, and waits until they have
/// ended, so that their files can be removed.
pub(super) struct Child {
    process: OwnedHandle,
    job: OwnedHandle,
}

impl Child {
    /// How the process ended, if it has.
    pub fn try_wait(&mut self) -> Option<Exit> {
        self.wait(Duration::ZERO)
    }

    /// How the process ended, if it does so within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<Exit> {
        let (process, mut status) = (self.process.as_raw_handle(), 0);
        // SAFETY: the handle is open, and `status` is writable.
        unsafe {
            (WaitForSingleObject(process, milliseconds(timeout)) == WAIT_OBJECT_0).then(|| {
                check(GetExitCodeProcess(process, &mut status))
                    .map_or(Exit::Unknown, |()| exit_from_status(status))
            })
        }
    }

    fn job_has_processes(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the pointer and size describe `counts`. After a failure it is still zero.
        unsafe {
            QueryInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut counts).cast(),
                size_of_val(&counts) as u32,
                ptr::null_mut(),
            )
        };
        counts.ActiveProcesses > 0
    }
}

impl AsHandle for Child {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.process.as_handle()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let started = Instant::now();
        // SAFETY: the job is ours.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
        self.wait(KILL_TIMEOUT);
        while self.job_has_processes() && started.elapsed() < KILL_TIMEOUT {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_told_from_a_negative_exit_code() {
        assert_eq!(exit_from_status(-1_i32 as u32), Exit::Code(-1));
        let crash = exit_from_status(0xc000_0005);
        assert_eq!(crash.fault(), Some(Fault::BadAddress));
        assert_eq!(crash.to_string(), "was killed by exception 0xc0000005");
    }

    #[test]
    fn a_batch_file_is_refused_however_it_is_spelled() {
        for name in [r"C:\cc.bat", r"C:\cc.CMD", r"C:\cc.bat. ", r"C:\cc.exe.bat"] {
            let refusal = application_name(name.as_ref()).unwrap_err();
            assert_eq!(refusal.to_string(), "it is not an .exe file", "{name}");
        }
    }
}
