//! The file: a framed header that holds the manifest and a table of blobs, and then the blobs.
//!
//! Every byte is under a checksum, padding too. Blobs are aligned so that they can be mapped, and
//! are named by their hash, so that equal ones are stored once.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::compile::encoding::{Digest, Frame, Reader};
use crate::error::{Error, Result, bail};
use crate::formats::safetensors::{LFS_POINTER, whole_file};
use crate::runtime::in_parallel;
use crate::{Buffer, os, threads::workers};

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

/// The bytes that equal blobs share, padding included. No two places overlap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub offset: usize,
    pub size: usize,
    digest: Digest,
}

impl Blob {
    fn place(&self) -> Place {
        Place {
            offset: self.offset,
            size: self.size.next_multiple_of(ALIGNMENT),
            digest: self.digest,
        }
    }
}

/// Blobs that overlap would be read and hashed again and again.
fn check_disjoint(blobs: &[Blob]) -> Result<()> {
    let places: BTreeSet<_> = blobs.iter().map(Blob::place).filter(|it| it.size > 0).collect();
    match places.iter().zip(places.iter().skip(1)).find(|(a, b)| a.offset + a.size > b.offset) {
        Some((_, next)) => bail!(
            InvalidArgument,
            "it is malformed: two blobs overlap at offset {} of its data",
            next.offset
        ),
        None => Ok(()),
    }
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
        check_disjoint(&blobs)?;
        Ok((Self { data: file.view(header.len(), data_size)?, blobs }, manifest))
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.blobs.iter().map(|blob| blob.size).collect()
    }

    pub fn size(&self, blob: usize) -> usize {
        self.blobs[blob].size
    }

    /// Where a blob is in [`data`](Self::data).
    pub fn place(&self, blob: usize) -> Place {
        self.blobs[blob].place()
    }

    /// The checked bytes of a place.
    pub fn bytes(&self, place: Place) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(place.size)
            .map_err(|_| Error::os("a blob", io::ErrorKind::OutOfMemory))?;
        self.read(place, |_, piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// [Reads](Self::read) each of `places` on all the threads. `receive` also gets its index.
    pub fn read_all(
        &self,
        places: &[Place],
        receive: impl Fn(usize, usize, &[u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut largest_first: Vec<_> = (0..places.len()).collect();
        largest_first.sort_by_key(|&index| std::cmp::Reverse(places[index].size));
        if largest_first.iter().skip(1).map(|&index| places[index].size).sum::<usize>() > 16 * STEP
        {
            // With no workers it is only slower.
            let _ = workers::get().start();
        }
        in_parallel(self.data.queue().tag(), places.len(), |turn| {
            let index = largest_first[turn];
            self.read(places[index], |offset, piece| receive(index, offset, piece))
        })
    }

    /// Gives `receive` each piece of a place with its offset, and then checks the hash of them all.
    /// What is checked is thus what was received, even if the file is being overwritten.
    fn read(
        &self,
        Place { offset, size, digest }: Place,
        mut receive: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut hasher, mut piece) = (blake3::Hasher::new(), vec![0; size.min(STEP)]);
        for start in (0..size).step_by(STEP) {
            let piece = &mut piece[..(size - start).min(STEP)];
            self.data.read_out_of_turn(offset + start, piece)?;
            hasher.update(piece);
            receive(start, piece)?;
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
