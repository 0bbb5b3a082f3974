//! Reads and writes a bundle's file: a header with the manifest and a table of blobs, followed by
//! the blobs. A blob is a binary, a source or a tensor's data.
//!
//! Checksums cover every byte, including padding. Blobs are aligned so that they can be mapped.
//! Blobs with the same hash are stored once.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;

use crate::compile::encoding::{Digest, Frame, Reader};
use crate::error::{Error, Result, bail};
use crate::formats::file::{self, LFS_POINTER, offset_of, read_prefix};
use crate::runtime::in_parallel;
use crate::{Buffer, os, threads::workers};

const FRAME: Frame = Frame { magic: b"TGRTBDL\n", version: 1, noun: "bundle's header" };
const MAX_HEADER: usize = 100_000_000;
/// The alignment of a blob in the file. No device needs more for a buffer.
const ALIGNMENT: usize = 512;
/// The number of bytes read and hashed at a time. This many fit in the processor's cache.
const READ_SIZE: usize = 256 << 10;

/// An entry in the table of blobs. The offset is counted from the end of the header.
#[derive(Clone, Copy, Default)]
struct Blob {
    offset: usize,
    size: usize,
    digest: Digest,
}

/// The bytes that store a blob, including padding. Equal blobs share one extent, and different
/// extents never overlap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Extent {
    pub offset: usize,
    pub size: usize,
    digest: Digest,
}

impl Blob {
    fn extent(&self) -> Extent {
        Extent {
            offset: self.offset,
            size: self.size.next_multiple_of(ALIGNMENT),
            digest: self.digest,
        }
    }
}

/// Refuses overlapping blobs, with which a small file could make us hash the same bytes many times.
fn check_disjoint(blobs: &[Blob]) -> Result<()> {
    let extents: BTreeSet<_> = blobs.iter().map(Blob::extent).filter(|it| it.size > 0).collect();
    match extents.iter().zip(extents.iter().skip(1)).find(|(a, b)| a.offset + a.size > b.offset) {
        Some((_, next)) => bail!(
            InvalidArgument,
            "it is malformed: two blobs overlap at offset {} of its data",
            next.offset
        ),
        None => Ok(()),
    }
}

pub struct Container {
    /// The part of the file after the header.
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

/// Writes the file atomically and syncs it. On failure, any old file at `path` is unchanged.
pub fn write(path: &Path, manifest: &[u8], contents: &[Buffer]) -> Result<()> {
    let start = header(manifest, &vec![Blob::default(); contents.len()], 0).len();
    check_limit(start as u64)?;
    let fill = |file: &File| {
        let (mut blobs, mut offsets, mut end) = (Vec::new(), HashMap::new(), 0);
        for content in contents {
            let digest = append(file, start + end, content)?;
            // A duplicate does not advance `end`, so the next blob overwrites it.
            let offset = *offsets.entry(digest).or_insert(end);
            end = end.max(offset + content.size().next_multiple_of(ALIGNMENT));
            blobs.push(Blob { offset, size: content.size(), digest });
        }
        os::file::check_size_limit((start + end) as u64)?;
        file.set_len((start + end) as u64)?;
        os::file::write_at(file, &header(manifest, &blobs, end), 0)
    };
    os::publish::durably(path, fill).map_err(|cause| {
        cause
            .downcast::<Error>()
            .unwrap_or_else(|cause| Error::os("writing the file failed", cause))
    })
}

/// Writes `content` and its padding at `offset`, and returns the hash of both.
fn append(file: &File, offset: usize, content: &Buffer) -> io::Result<Digest> {
    const PIECE: usize = 16 * READ_SIZE;
    let (mut hasher, mut piece) = (blake3::Hasher::new(), Vec::new());
    for start in (0..content.size()).step_by(PIECE) {
        let size = (content.size() - start).min(PIECE);
        piece.clear();
        piece.resize(size.next_multiple_of(ALIGNMENT), 0);
        content.read(start, &mut piece[..size]).map_err(io::Error::other)?;
        os::file::write_at(file, &piece, (offset + start) as u64)?;
        hasher.update(&piece);
    }
    Ok(hasher.finalize().into())
}

fn read_header(file: &Buffer) -> Result<Vec<u8>> {
    let bytes = read_prefix(file, 64)?;
    let (pointer, advice) = LFS_POINTER;
    if bytes.starts_with(pointer) {
        bail!(InvalidArgument, "{advice}");
    }
    if !bytes.starts_with(FRAME.magic) {
        bail!(
            InvalidArgument,
            "it is not a bundle: its {} bytes do not start with a bundle's magic number",
            file.size()
        );
    }
    let (_, length) = FRAME.begin(&bytes)?;
    check_limit(length)?;
    read_prefix(file, length as usize)
}

impl Container {
    /// Checks the header and the file's size. Returns the container and the manifest's JSON.
    pub fn open(path: &Path) -> Result<(Self, Vec<u8>)> {
        let file = file::open(path)?;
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
        check_disjoint(&blobs)?;
        Ok((Self { data: file.view(header.len(), data_size)?, blobs }, manifest))
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.blobs.iter().map(|blob| blob.size).collect()
    }

    pub fn size(&self, blob: usize) -> usize {
        self.blobs[blob].size
    }

    /// Returns where a blob is stored in [`data`](Self::data).
    pub fn extent(&self, blob: usize) -> Extent {
        self.blobs[blob].extent()
    }

    /// Reads an extent into memory, and verifies its checksum.
    pub fn bytes(&self, extent: Extent) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(extent.size)
            .map_err(|_| Error::os("cannot read a blob", io::ErrorKind::OutOfMemory))?;
        self.read(extent, |_, piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// [Reads](Self::read) the extents in parallel. `receive` gets the extent's index first.
    pub fn read_all(
        &self,
        extents: &[Extent],
        receive: impl Fn(usize, usize, &[u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut largest_first: Vec<_> = (0..extents.len()).collect();
        largest_first.sort_by_key(|&index| std::cmp::Reverse(extents[index].size));
        if largest_first.iter().skip(1).map(|&index| extents[index].size).sum::<usize>()
            > 16 * READ_SIZE
        {
            // If the workers cannot start, this thread reads everything.
            let _ = workers::get().start();
        }
        in_parallel(self.data.queue().loop_owner(), extents.len(), |rank| {
            let index = largest_first[rank];
            self.read(extents[index], |offset, piece| receive(index, offset, piece))
        })
    }

    /// Passes each piece of an extent to `receive` with its offset, and then verifies the checksum.
    /// The hashed bytes are the received bytes, even if the file is overwritten meanwhile.
    fn read(
        &self,
        Extent { offset, size, digest }: Extent,
        mut receive: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut hasher, mut piece) = (blake3::Hasher::new(), vec![0; size.min(READ_SIZE)]);
        for start in (0..size).step_by(READ_SIZE) {
            let piece = &mut piece[..(size - start).min(READ_SIZE)];
            self.data.read_unordered(offset + start, piece)?;
            hasher.update(piece);
            receive(start, piece)?;
        }
        if hasher.finalize() != digest {
            let at = offset_of(&self.data) + offset;
            bail!(
                InvalidArgument,
                "it is damaged: the {size} bytes at offset {at} fail their checksum"
            );
        }
        Ok(())
    }
}
