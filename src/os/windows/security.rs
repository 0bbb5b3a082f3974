//! The access control lists of new folders and files.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
    SDDL_REVISION_1, SE_FILE_OBJECT, SetSecurityInfo,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl, GetTokenInformation,
    PROTECTED_DACL_SECURITY_INFORMATION, SE_DACL_PROTECTED, SECURITY_ATTRIBUTES, TOKEN_QUERY,
    TOKEN_USER, TokenUser,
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

/// Gives `file` the access control list of the file at `old`. `file` must have been opened with
/// `READ_CONTROL` and `WRITE_DAC`.
pub fn copy_access(old: &Path, file: &File) -> io::Result<()> {
    let old = File::options().access_mode(READ_CONTROL).open(old)?;
    let succeeded =
        |code| if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) };
    let (mut list, mut descriptor, mut control) = (null_mut(), null_mut(), 0);
    let (kind, mut parts) = (SE_FILE_OBJECT, DACL_SECURITY_INFORMATION);
    // SAFETY: `list` points into `descriptor`, which is freed after the last use of both.
    unsafe {
        let from = old.as_raw_handle();
        succeeded(GetSecurityInfo(
            from,
            kind,
            parts,
            null_mut(),
            null_mut(),
            &mut list,
            null_mut(),
            &mut descriptor,
        ))?;
        GetSecurityDescriptorControl(descriptor, &mut control, &mut 0);
        // A protected list does not inherit its folder's entries, which could grant more access.
        if control & SE_DACL_PROTECTED != 0 {
            parts |= PROTECTED_DACL_SECURITY_INFORMATION;
        }
        let code = SetSecurityInfo(
            file.as_raw_handle(),
            kind,
            parts,
            null_mut(),
            null_mut(),
            list,
            null_mut(),
        );
        LocalFree(descriptor);
        succeeded(code)
    }
}
