//! The access control lists of new folders and files.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, GetTokenInformation, SECURITY_ATTRIBUTES,
    SetKernelObjectSecurity, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{CreateDirectoryW, READ_CONTROL};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, owned, wide};

/// Creates a folder that only this user, the administrators and the system can access. `path` ends
/// in a NUL.
pub fn create_private_folder(path: &[u16]) -> io::Result<()> {
    // The list inherits nothing, and gives full access to the folder and all that is put in it.
    let entries = ["SY", "BA", &user()?].map(|account| format!("(A;OICI;FA;;;{account})"));
    let text = wide(format!("D:P{}", entries.concat()).as_ref())?;
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        ..Default::default()
    };
    // SAFETY: both strings end in a NUL, and the descriptor is freed after its last use.
    unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut attributes.lpSecurityDescriptor,
            null_mut(),
        ))?;
        let created = check(CreateDirectoryW(path.as_ptr(), &attributes));
        LocalFree(attributes.lpSecurityDescriptor);
        created
    }
}

/// The security identifier of the process's user, as text.
fn user() -> io::Result<String> {
    let (mut token, mut record, mut text) = (null_mut(), [0_usize; 32], null_mut());
    let (size, record) = (size_of_val(&record) as u32, record.as_mut_ptr());
    // SAFETY: the record has room for the longest identifier. The text ends in a NUL, and is freed
    // after its last use.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = owned(token)?;
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, record.cast(), size, &mut 0))?;
        check(ConvertSidToStringSidW((*record.cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        let units = (0..).map(|index| *text.add(index)).take_while(|&unit| unit != 0);
        let user = String::from_utf16_lossy(&units.collect::<Vec<_>>());
        LocalFree(text.cast());
        Ok(user)
    }
}

/// Gives `file`, which was opened with `WRITE_DAC`, the access control list of the file at `old`.
pub fn copy_access(old: &Path, file: &File) -> io::Result<()> {
    let (old, part) =
        (File::options().access_mode(READ_CONTROL).open(old)?, DACL_SECURITY_INFORMATION);
    // A list has less than 64 KiB.
    let mut descriptor = vec![0_u32; 17 << 10];
    let (size, descriptor) = (size_of_val(&*descriptor) as u32, descriptor.as_mut_ptr().cast());
    // SAFETY: the first call fills the buffer, and the second reads it.
    unsafe {
        check(GetKernelObjectSecurity(old.as_raw_handle(), part, descriptor, size, &mut 0))?;
        check(SetKernelObjectSecurity(file.as_raw_handle(), part, descriptor))
    }
}
