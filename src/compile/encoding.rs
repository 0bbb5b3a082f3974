//! The byte encoding shared by binaries, bundles and cache entries: little-endian numbers and
//! length-prefixed strings, inside a frame with a magic number, a version and a checksum.

use std::path::{Path, PathBuf};

use crate::error::{Result, bail, error};
use crate::os;

pub type Digest = [u8; 32];

/// The header and checksum that enclose one kind of file.
pub struct Frame {
    pub magic: &'static [u8; 8],
    pub version: u32,
    /// What to call such a file in an error.
    pub noun: &'static str,
}

/// The magic number, the version and the total length.
const HEADER: usize = 8 + 4 + 8;

impl Frame {
    /// Returns the header, then the bytes that `body` writes, then the checksum.
    pub fn seal(&self, body: impl FnOnce(&mut Writer)) -> Vec<u8> {
        let mut writer = Writer(self.magic.to_vec());
        writer.u32(self.version).u64(0);
        body(&mut writer);
        let mut bytes = writer.0;
        let length = (bytes.len() + size_of::<Digest>()) as u64;
        bytes[HEADER - 8..HEADER].copy_from_slice(&length.to_le_bytes());
        let digest = blake3::hash(&bytes);
        bytes.extend_from_slice(digest.as_bytes());
        bytes
    }

    /// Checks the header. Returns a reader of the bytes after it, and the total length that it
    /// states.
    pub fn begin<'a>(&self, bytes: &'a [u8]) -> Result<(Reader<'a>, u64)> {
        let noun = self.noun;
        if !bytes.starts_with(self.magic) {
            bail!(InvalidArgument, "these {} bytes are not a {noun}", bytes.len());
        }
        let mut reader = Reader { bytes, at: self.magic.len(), noun };
        let (version, length) = (reader.u32()?, reader.u64()?);
        if version != self.version {
            bail!(
                Unsupported,
                "the {noun} has format version {version}, but this libtgrt reads version {}; upgrade libtgrt, or make it again",
                self.version
            );
        }
        Ok((reader, length))
    }

    /// Checks the frame, and returns a reader of the body and the checksum.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<(Reader<'a>, Digest)> {
        let (noun, (reader, length)) = (self.noun, self.begin(bytes)?);
        let whole = bytes.split_last_chunk().filter(|_| length == bytes.len() as u64);
        let Some((body, digest)) = whole.filter(|(body, _)| body.len() >= HEADER) else {
            bail!(
                InvalidArgument,
                "the {noun} is truncated or padded: it has {} bytes and should have {length}",
                bytes.len()
            );
        };
        if blake3::hash(body).as_bytes() != digest {
            bail!(InvalidArgument, "the {noun} is damaged: its checksum does not match");
        }
        Ok((Reader { bytes: body, ..reader }, *digest))
    }
}

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub fn u64(&mut self, value: u64) -> &mut Self {
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.u64(value.as_ref().len() as u64).0.extend_from_slice(value.as_ref());
        self
    }

    pub fn path(&mut self, path: &Path) -> &mut Self {
        self.bytes(path.as_os_str().as_encoded_bytes())
    }

    /// Writes a count, then each item with `write`.
    pub fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) -> &mut Self {
        self.u64(items.len() as u64);
        items.iter().for_each(|item| write(self, item));
        self
    }
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    noun: &'static str,
}

impl<'a> Reader<'a> {
    /// A reader of bytes that have no frame.
    pub fn new(bytes: &'a [u8], noun: &'static str) -> Self {
        Self { bytes, at: 0, noun }
    }

    /// How many bytes of the file precede the next value.
    pub fn position(&self) -> usize {
        self.at
    }

    /// The error for a missing or invalid value at the current position.
    pub fn malformed(&self) -> crate::Error {
        error!(InvalidArgument, "the {} is truncated or malformed at byte {}", self.noun, self.at)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let value = *self.bytes[self.at..].first_chunk().ok_or_else(|| self.malformed())?;
        self.at += N;
        Ok(value)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.u64()? as usize;
        let value = self.bytes[self.at..].get(..length).ok_or_else(|| self.malformed())?;
        self.at += length;
        Ok(value)
    }

    pub fn string(&mut self) -> Result<String> {
        Ok(str::from_utf8(self.bytes()?).map_err(|_| self.malformed())?.into())
    }

    pub fn path(&mut self) -> Result<PathBuf> {
        Ok(os::text::from_bytes(self.bytes()?).into())
    }

    /// Reads a count, then each item with `read`.
    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u64()?).map(|_| read(self)).collect()
    }
}
