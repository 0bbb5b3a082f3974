//! The file: a framed header that holds the manifest and a table of blobs, and then the blobs.
//!
//! Every byte is under a checksum, padding too. Blobs are aligned so that they can be mapped, and
//! are named by their hash, so that equal ones are stored once.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::compile::encoding::{Digest, Frame, Reader};
use crate::error::{Error, Result, bail};
use crate::runtime::LFS_POINTER;
use crate::runtime::{in_parallel, whole_file};
use crate::{Buffer, os, workers};

const FRAME: Frame = Frame { magic: b"TGRTBDL\n", version: 1, noun: "bundle's header" };
const MAX_HEADER: usize = 100_000_000;
/// More than any device asks of a buffer.
const ALIGNMENT: usize = 512;
/// How much is hashed at a time. It stays in the processor's cache.
const STEP: usize = 256 << 10;

/// Where a blob is, counted from the end of the header.
#[derive(Clone, Copy, Default)]
struct Blob {
    offset: usize,
    size: usize,
    digest: Digest,
}

pub struct Container {
    /// All that follows the header.
    pub data: Buffer,
    blobs: Vec<Blob>,
}

fn header(manifest: &[u8], blobs: &[Blob], data_size: usize) -> Vec<u8> {
    FRAME.seal(|writer| {
        writer.bytes(manifest).u64(data_size as u64).list(blobs, |writer, blob| {
            writer.u64(blob.offset as u64).u64(blob.size as u64).0.extend(blob.digest);
        });
        let size = (writer.0.len() + size_of::<Digest>()).next_multiple_of(ALIGNMENT);
        writer.0.resize(size - size_of::<Digest>(), 0);
    })
}

fn check_limit(header_size: u64) -> Result<()> {
    if header_size > MAX_HEADER as u64 {
        bail!(InvalidArgument, "its header has {header_size} bytes, above the limit of 100 MB");
    }
    Ok(())
}

/// Makes `path` a whole, durable file, or leaves it as it was.
pub fn write(path: &Path, manifest: &[u8], contents: &[Buffer]) -> Result<()> {
    let start = header(manifest, &vec![Blob::default(); contents.len()], 0).len();
    check_limit(start as u64)?;
    let fill = |file: &File| {
        let (mut blobs, mut offsets, mut end) = (Vec::new(), HashMap::new(), 0);
        for content in contents {
            let digest = append(file, start + end, content)?;
            // A repeat is overwritten by the next blob.
            let offset = *offsets.entry(digest).or_insert(end);
            end = end.max(offset + content.size().next_multiple_of(ALIGNMENT));
            blobs.push(Blob { offset, size: content.size(), digest });
        }
        os::file::check_size_limit((start + end) as u64)?;
        file.set_len((start + end) as u64)?;
        file.write_all_at(&header(manifest, &blobs, end), 0)
    };
    os::publish::durably(path, fill).map_err(|cause| {
        cause.downcast::<Error>().unwrap_or_else(|cause| Error::os("the system refused", cause))
    })
}

/// Writes `content` and its padding at `offset`, and returns the hash of both.
fn append(file: &File, offset: usize, content: &Buffer) -> io::Result<Digest> {
    const PIECE: usize = 16 * STEP;
    let (mut hasher, mut piece) = (blake3::Hasher::new(), Vec::new());
    for start in (0..content.size()).step_by(PIECE) {
        let size = (content.size() - start).min(PIECE);
        piece.clear();
        piece.resize(size.next_multiple_of(ALIGNMENT), 0);
        content.read(start, &mut piece[..size]).map_err(io::Error::other)?;
        os::file::check_size_limit((offset + start + piece.len()) as u64)?;
        file.write_all_at(&piece, (offset + start) as u64)?;
        hasher.update(&piece);
    }
    Ok(hasher.finalize().into())
}

fn read_header(file: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = vec![0; file.size().min(64)];
    file.read(0, &mut bytes)?;
    let (pointer, advice) = LFS_POINTER;
    if bytes.starts_with(pointer) {
        bail!(InvalidArgument, "{advice}");
    }
    if !bytes.starts_with(FRAME.magic) {
        bail!(
            InvalidArgument,
            "it is not a bundle: its {} bytes do not begin as one does",
            file.size()
        );
    }
    let (_, length) = FRAME.begin(&bytes)?;
    check_limit(length)?;
    bytes.resize(file.size().min(length as usize), 0);
    file.read(0, &mut bytes).map(|()| bytes)
}

impl Container {
    /// Checks the header and the file's size, and also returns the manifest.
    pub fn open(path: &Path) -> Result<(Self, Vec<u8>)> {
        let file = whole_file(path)?;
        let header = read_header(&file)?;
        let (mut reader, _) = FRAME.open(&header)?;
        let (manifest, data_size) = (reader.bytes()?.to_vec(), reader.u64()? as usize);
        let (has, expected) = (file.size(), header.len().saturating_add(data_size));
        if has != expected {
            bail!(
                InvalidArgument,
                "it is truncated or padded: it has {has} bytes and should have {expected}"
            );
        }
        let blobs = reader.list(|reader: &mut Reader<'_>| {
            let (offset, size) = (reader.u64()? as usize, reader.u64()? as usize);
            let end =
                size.checked_next_multiple_of(ALIGNMENT).and_then(|size| offset.checked_add(size));
            if offset % ALIGNMENT != 0 || end.is_none_or(|end| end > data_size) {
                return Err(reader.malformed());
            }
            Ok(Blob { offset, size, digest: reader.array()? })
        })?;
        Ok((Self { data: file.view(header.len(), data_size)?, blobs }, manifest))
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.blobs.iter().map(|blob| blob.size).collect()
    }

    /// A blob's offset in [`data`](Self::data), and its size. Equal blobs have the same.
    pub fn place(&self, blob: usize) -> (usize, usize) {
        (self.blobs[blob].offset, self.blobs[blob].size)
    }

    pub fn view(&self, blob: usize) -> Result<Buffer> {
        self.data.view(self.blobs[blob].offset, self.blobs[blob].size)
    }

    pub fn bytes(&self, blob: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let size = self.blobs[blob].size;
        bytes
            .try_reserve_exact(size)
            .map_err(|_| Error::os("a blob", io::ErrorKind::OutOfMemory))?;
        bytes.resize(size, 0);
        self.view(blob)?.read(0, &mut bytes).map(|()| bytes)
    }

    /// Checks these blobs against their hashes, on all the threads.
    pub fn verify(&self, blobs: impl Iterator<Item = usize>) -> Result<()> {
        let mut blobs: Vec<_> = blobs.map(|blob| self.blobs[blob]).collect();
        blobs.sort_by_key(|blob| (std::cmp::Reverse(blob.size), blob.offset, blob.digest));
        blobs.dedup_by_key(|blob| (blob.size, blob.offset, blob.digest));
        if blobs.iter().skip(1).map(|blob| blob.size).sum::<usize>() > 16 * STEP {
            // With no workers it is only slower.
            let _ = workers::get().start();
        }
        in_parallel(self.data.queue().tag(), blobs.len(), |index| self.verify_one(blobs[index]))
    }

    /// It reads rather than maps, so that a file that fails is an error.
    fn verify_one(&self, Blob { offset, size, digest }: Blob) -> Result<()> {
        let size = size.next_multiple_of(ALIGNMENT);
        let (mut hasher, mut piece) = (blake3::Hasher::new(), vec![0; size.min(STEP)]);
        for start in (0..size).step_by(STEP) {
            let piece = &mut piece[..(size - start).min(STEP)];
            self.data.read_out_of_turn(offset + start, piece)?;
            hasher.update(piece);
        }
        if hasher.finalize() != digest {
            let at = self.data.native().1 + offset;
            bail!(
                InvalidArgument,
                "it is damaged: the {size} bytes at offset {at} fail their checksum"
            );
        }
        Ok(())
    }
}
