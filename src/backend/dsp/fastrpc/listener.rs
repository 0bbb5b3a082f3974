//! Serves the DSP's requests for files and memory, since it has neither of its own.
//!
//! The DSP cannot call the host, so the host always keeps one call pending. Each such call delivers
//! the previous reply and returns with the next request.

use std::io::{Read, SeekFrom};

use super::files::Files;
use super::message::{self, Refusal, Request, words};
use crate::log::log;
use crate::os::fastrpc::{Driver, Failure};

/// The `(object, method)` pairs that start the listener, and that fetch the next request.
pub const START: (u32, u32) = (3, 3);
const NEXT: (u32, u32) = (3, 4);

/// The size limit of a request. The longest supported request contains one path.
const MAX_REQUEST: usize = 8 << 10;
/// The flag for the only kind of memory that the driver frees with a session. The driver's other
/// heaps belong to the audio DSP, and outlive the process that allocated from them.
const ADD_PAGES: u32 = 0x1000;
const MAX_HEAP_BYTES: u64 = 1 << 30;
const MAX_HEAP_PIECES: usize = 1024;

/// Serves requests until `keep_running` returns false or the driver fails.
pub fn run(driver: &Driver, files: Files, keep_running: impl Fn() -> bool) -> Result<(), Failure> {
    let mut server = Server { heap: Heap { source: driver, pieces: Vec::new() }, files };
    let mut request = vec![0; MAX_REQUEST];
    let (mut context, mut status, mut reply) = (0, u32::MAX, Vec::new());
    while keep_running() {
        let reply_header = words(&[context, status, reply.len() as u32, MAX_REQUEST as u32]);
        let mut header = [[0; 4]; 4];
        let outputs = &mut [header.as_flattened_mut(), &mut request];
        driver.invoke(NEXT, &[&reply_header, &reply], outputs, &[])?;
        let [next, object, scalars, length] = header.map(u32::from_le_bytes);
        let bytes = request.get(..length as usize).ok_or(Refusal::BadParameter);
        context = next;
        (status, reply) = match bytes.and_then(|bytes| server.answer(object, scalars, bytes)) {
            Ok(reply) => (0, reply),
            Err(refusal) => {
                log!(Debug, "refused the DSP's request {scalars:#x} of {object}: {refusal:?}");
                (refusal as u32, Vec::new())
            }
        };
    }
    Ok(())
}

/// The source of the DSP's heap memory. It is a trait so that tests need no driver.
trait Pages {
    fn map(&self, flags: u32, size: usize) -> Option<u64>;
    fn unmap(&self, address: u64, size: usize) -> Option<()>;
}

impl Pages for Driver {
    fn map(&self, flags: u32, size: usize) -> Option<u64> {
        self.map(flags, size).ok()
    }

    fn unmap(&self, address: u64, size: usize) -> Option<()> {
        self.unmap(address, size).ok()
    }
}

/// The memory that the DSP has asked for. The driver frees it with the session.
struct Heap<'a> {
    source: &'a dyn Pages,
    /// Addresses and sizes.
    pieces: Vec<(u64, u64)>,
}

impl Heap<'_> {
    fn grow(&mut self, flags: u32, size: u64) -> Result<u64, Refusal> {
        if size == 0 || flags != ADD_PAGES {
            return Err(Refusal::BadParameter);
        }
        let used: u64 = self.pieces.iter().map(|&(_, size)| size).sum();
        if size > MAX_HEAP_BYTES - used || self.pieces.len() == MAX_HEAP_PIECES {
            return Err(Refusal::NoMemory);
        }
        let address = self.source.map(flags, size as usize).ok_or(Refusal::NoMemory)?;
        self.pieces.push((address, size));
        Ok(address)
    }

    fn shrink(&mut self, address: u64, size: u64) -> Result<(), Refusal> {
        let index = self.pieces.iter().position(|&piece| piece == (address, size));
        let index = index.ok_or(Refusal::BadParameter)?;
        self.source.unmap(address, size as usize).ok_or(Refusal::Failed)?;
        self.pieces.swap_remove(index);
        Ok(())
    }
}

struct Server<'a> {
    heap: Heap<'a>,
    files: Files,
}

impl Server<'_> {
    fn answer(&mut self, object: u32, scalars: u32, bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
        let (request, reply) = message::decode(object, scalars, bytes)?;
        let failed = |_| Refusal::Failed;
        let mut data = Vec::new();
        let numbers = match request {
            Request::OpenObject { name: b"apps_std" } => words(&[message::FILES]),
            Request::OpenObject { name: b"apps_mem" } => words(&[message::MEMORY]),
            Request::OpenObject { .. } => return Err(Refusal::Unsupported),
            Request::CloseObject => Vec::new(),
            Request::Open { name, mode } => words(&[self.files.open(name, mode)?]),
            Request::Close { file } => self.files.close(file).map(|()| Vec::new())?,
            Request::Read { file, size } => {
                let source = &mut self.files.get(file)?.source;
                source.take(size as u64).read_to_end(&mut data).map_err(failed)?;
                words(&[data.len() as u32, (data.len() < size).into()])
            }
            Request::Seek { file, offset, whence } => {
                self.files.get(file)?.source.seek(seek_target(offset, whence)?).map_err(failed)?;
                Vec::new()
            }
            Request::Tell { file } => {
                let position = self.files.get(file)?.source.stream_position().map_err(failed)?;
                i32::try_from(position).map_err(|_| Refusal::Failed)?.to_le_bytes().into()
            }
            Request::Length { file } => self.files.get(file)?.size.to_le_bytes().into(),
            Request::Exists { name } => vec![self.files.find(name).is_ok().into()],
            Request::Stat { name } => status_of_file(self.files.find(name)?.size),
            // The reply has the host's address and then the DSP's. The host does not map this
            // memory.
            Request::Map { flags, size, is_wide } => match self.heap.grow(flags, size)? {
                address if is_wide => [0, address].map(u64::to_le_bytes).concat(),
                address => words(&[0, address as u32]),
            },
            Request::Unmap { address, size } => {
                self.heap.shrink(address, size).map(|()| Vec::new())?
            }
        };
        Ok(reply.encode(&[&numbers, &data]))
    }
}

fn seek_target(offset: i32, whence: u32) -> Result<SeekFrom, Refusal> {
    match (whence, offset) {
        (0, 0..) => Ok(SeekFrom::Start(offset as u64)),
        (1, _) => Ok(SeekFrom::Current(offset.into())),
        (2, _) => Ok(SeekFrom::End(offset.into())),
        _ => Err(Refusal::BadParameter),
    }
}

/// The start of an `apps_std_STAT`: a read-only regular file with one link, and its size.
fn status_of_file(size: u64) -> Vec<u8> {
    [0, 0, 0, 1 << 32 | 0o100_444, 0, size].map(u64::to_le_bytes).concat()
}

/// A server that needs no driver, for the tests and the fuzz target.
#[cfg(any(test, feature = "fuzzing"))]
pub mod fake {
    use super::super::files::{Folders, InMemoryFiles};
    use super::*;

    /// Returns each piece's size as its address.
    struct UnlimitedPages;

    impl Pages for UnlimitedPages {
        fn map(&self, _flags: u32, size: usize) -> Option<u64> {
            Some(size as u64)
        }

        fn unmap(&self, _address: u64, _size: usize) -> Option<()> {
            Some(())
        }
    }

    pub type Answer = Result<Vec<u8>, Refusal>;

    /// A server of `folders` that also offers `k.so`.
    pub fn server(folders: Vec<std::path::PathBuf>) -> impl FnMut(u32, u32, &[u8]) -> Answer {
        let in_memory = InMemoryFiles::default();
        in_memory.lock().unwrap().insert("k.so".into(), b"0123456789"[..].into());
        let files = Files::new(Folders(folders), in_memory);
        let mut server =
            Server { heap: Heap { source: &UnlimitedPages, pieces: Vec::new() }, files };
        move |object, scalars, bytes| server.answer(object, scalars, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::fake::{Answer, server};
    use super::message::tests::request;
    use super::message::{FILES, MEMORY};
    use super::*;

    /// Calls a server with no folders, and gives the reply from its first buffer on.
    fn caller() -> impl FnMut(u32, u32, &[&[u8]], &[u32]) -> Answer {
        let mut answer = server(Vec::new());
        move |object, method, inputs, outputs| {
            let (scalars, bytes) = request(method, inputs, outputs);
            Ok(answer(object, scalars, &bytes)?.get(8..).unwrap_or_default().into())
        }
    }

    #[test]
    fn an_offered_object_is_read_like_a_file() {
        let mut call = caller();
        let open = call(FILES, 0, &[&words(&[7, 2]), b"./k.so\0", b"r\0"], &[4]);
        assert_eq!(open, Ok(words(&[1])));
        assert_eq!(call(FILES, 10, &[&words(&[1])], &[8]), Ok(words(&[10, 0])));
        call(FILES, 9, &[&words(&[1, -3i32 as u32, 2])], &[]).unwrap();
        assert_eq!(call(FILES, 8, &[&words(&[1])], &[4]), Ok(words(&[7])));
        let read = call(FILES, 4, &[&words(&[1, 4])], &[8, 4]);
        assert_eq!(read, Ok([&words(&[3, 1, 4, 0])[..], b"789\0"].concat()));
        assert_eq!(call(FILES, 9, &[&words(&[1, -11i32 as u32, 1])], &[]), Err(Refusal::Failed));
        let status = call(FILES, 31, &[&words(&[31, 5]), b"k.so\0"], &[96]).unwrap();
        assert_eq!((status.len(), &status[40..48]), (96, &10u64.to_le_bytes()[..]));
    }

    #[test]
    fn the_heap_is_capped_and_only_its_own_pieces_are_freed() {
        let mut call = caller();
        let map = |flags, size| words(&[0, 0, flags, 0, 0, 0, size, 0]);
        assert_eq!(call(MEMORY, 2, &[&map(0, 4096)], &[16]), Err(Refusal::BadParameter));
        assert_eq!(
            call(MEMORY, 2, &[&map(0x1000, 1 << 30)], &[16]),
            Ok(words(&[0, 0, 1 << 30, 0]))
        );
        assert_eq!(call(MEMORY, 2, &[&map(0x1000, 4096)], &[16]), Err(Refusal::NoMemory));
        assert_eq!(call(MEMORY, 1, &[&words(&[4096, 1 << 30])], &[]), Err(Refusal::BadParameter));
        call(MEMORY, 3, &[&words(&[1 << 30, 0, 1 << 30, 0])], &[]).unwrap();
        assert_eq!(call(MEMORY, 0, &[&words(&[0, 0, 0x1000, 0, 64])], &[8]), Ok(words(&[0, 64])));
    }
}
