//! The C strings that the library returns, and the storage that keeps them valid.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use crate::threads::sync::locked;

/// Converts `text` to a C string, writing each NUL inside it as `\0`.
pub fn to_c_string(text: impl AsRef<[u8]>) -> CString {
    CString::new(text.as_ref().split(|&byte| byte == 0).collect::<Vec<_>>().join(&b"\\0"[..]))
        .unwrap_or_default()
}

/// Owns the strings and arrays that were returned for one handle, so that they stay valid
/// until the handle is freed. Equal values are stored once.
#[derive(Default)]
pub struct Strings {
    plain: Mutex<HashMap<Vec<u8>, Box<CStr>>>,
    with_nuls: Mutex<HashSet<Box<[u8]>>>,
    lists: Mutex<Vec<Box<[usize]>>>,
    integers: Mutex<HashSet<Box<[i64]>>>,
}

impl Strings {
    pub fn intern(&self, text: impl AsRef<[u8]>) -> *const c_char {
        locked(&self.plain)
            .entry(text.as_ref().into())
            .or_insert_with(|| to_c_string(&text).into())
            .as_ptr()
    }

    /// Like [`intern`](Self::intern), but keeps any NUL in `text`. Use it for a string that is
    /// returned together with its size.
    pub fn intern_with_nuls(&self, text: &str) -> *const c_char {
        let (mut stored, terminated) = (locked(&self.with_nuls), [text.as_bytes(), b"\0"].concat());
        if !stored.contains(&terminated[..]) {
            stored.insert(terminated[..].into());
        }
        stored.get(&terminated[..]).map_or(std::ptr::null(), |kept| kept.as_ptr().cast())
    }

    pub fn intern_integers(&self, integers: &[i64]) -> *const i64 {
        let mut stored = locked(&self.integers);
        stored.insert(integers.into());
        stored.get(integers).map_or(std::ptr::null(), |kept| kept.as_ptr())
    }

    /// Returns a NULL-terminated array of C strings.
    pub fn intern_list(
        &self,
        texts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> *const *const c_char {
        let list: Box<[_]> = texts
            .into_iter()
            .map(|text| self.intern(text).expose_provenance())
            .chain([0])
            .collect();
        let mut lists = locked(&self.lists);
        let index = lists.iter().position(|stored| *stored == list).unwrap_or_else(|| {
            lists.push(list);
            lists.len() - 1
        });
        lists[index].as_ptr().cast()
    }
}
