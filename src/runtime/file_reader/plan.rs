//! Splits the requested ranges of a file into chunks. Each chunk is one read from the drive.

use std::ops::Range;

use crate::backend::Side;
use crate::os::direct::ALIGNMENT;

/// The maximum size of a chunk. No chunk crosses a file offset that is a multiple of this.
pub const CHUNK: usize = 2 << 20;
/// Reading across a gap of this size is cheaper than a second request.
const MAX_GAP: u64 = 64 << 10;

/// A range of a file, and its destination.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub offset: u64,
    pub size: usize,
    pub destination: Side<'a>,
}

impl Piece<'_> {
    fn end(&self) -> u64 {
        self.offset + self.size as u64
    }
}

/// Pieces that are close together in the file.
pub struct Chunk<'a> {
    /// The file offsets from the first requested byte to the last.
    pub range: Range<u64>,
    pub pieces: Vec<Piece<'a>>,
}

impl Chunk<'_> {
    /// The offset and size of a direct read that covers the chunk. The size is at most [`CHUNK`].
    pub fn aligned(&self) -> (u64, usize) {
        let start = self.range.start - self.range.start % ALIGNMENT as u64;
        (start, ((self.range.end - start) as usize).next_multiple_of(ALIGNMENT))
    }

    /// The address of the file's byte `offset`, if the [aligned](Self::aligned) range was read to
    /// `start`.
    pub fn locate(&self, start: *mut u8, offset: u64) -> *mut u8 {
        start.wrapping_add((offset - self.aligned().0) as usize)
    }

    /// The chunk's destination, if it is aligned so that a direct read needs no staging.
    pub fn direct_destination(&self) -> Option<*mut u8> {
        match self.pieces[..] {
            [Piece { offset, size, destination: Side::Host(start) }] => {
                ((offset, size) == self.aligned() && start.addr() % ALIGNMENT == 0).then_some(start)
            }
            _ => None,
        }
    }

    pub fn requested_bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.size).sum()
    }
}

pub fn split_into_chunks(mut pieces: Vec<Piece<'_>>) -> Vec<Chunk<'_>> {
    pieces.sort_by_key(|piece| piece.offset);
    let mut chunks: Vec<Chunk<'_>> = Vec::new();
    for mut rest in pieces {
        while rest.size > 0 {
            let offset_in_chunk = rest.offset % CHUNK as u64;
            let piece = Piece { size: rest.size.min(CHUNK - offset_in_chunk as usize), ..rest };
            match chunks.last_mut() {
                Some(Chunk { range, pieces })
                    if (piece.offset - offset_in_chunk..=piece.offset).contains(&range.start)
                        && piece.offset <= range.end + MAX_GAP =>
                {
                    range.end = range.end.max(piece.end());
                    pieces.push(piece);
                }
                _ => chunks.push(Chunk { range: piece.offset..piece.end(), pieces: vec![piece] }),
            }
            let (size, destination) = (rest.size - piece.size, rest.destination.skip(piece.size));
            rest = Piece { offset: piece.end(), size, destination };
        }
    }
    chunks
}
