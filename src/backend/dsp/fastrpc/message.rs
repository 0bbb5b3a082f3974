//! Decodes the DSP's requests to the host, and encodes the replies. Requests are not trusted.
//!
//! A message is a sequence of buffers. Each is a 32-bit length and then, unless the length is 0,
//! the bytes, starting at the next multiple of 8. A request has its input buffers, followed by only
//! the lengths of its output buffers. In both directions the first buffer holds the method's
//! integers, and each later one a string or an array.

/// The size limit of a reply, which bounds what a request can make the host allocate.
pub const MAX_REPLY: usize = 64 << 20;

/// The objects that the DSP may call. `CONTROL` is always open, and the DSP calls it to open the
/// other objects by name.
const CONTROL: u32 = 0;
pub const FILES: u32 = 1;
pub const MEMORY: u32 = 2;

/// Why a request is refused, as Qualcomm's error codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Failed = 0x01,
    NoMemory = 0x02,
    BadParameter = 0x0e,
    Unsupported = 0x14,
    BadHandle = 0x2c,
    OutOfHandles = 0x2d,
    ReadOnly = 0x31,
    NoSuchFile = 0x45,
}

#[derive(Debug, PartialEq)]
pub enum Request<'a> {
    OpenObject { name: &'a [u8] },
    CloseObject,
    Open { name: &'a [u8], mode: &'a [u8] },
    Close { file: u32 },
    Read { file: u32, size: usize },
    Seek { file: u32, offset: i32, whence: u32 },
    Tell { file: u32 },
    Length { file: u32 },
    Exists { name: &'a [u8] },
    Stat { name: &'a [u8] },
    Map { flags: u32, size: u64, is_wide: bool },
    Unmap { address: u64, size: u64 },
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, size: usize) -> Result<&'a [u8], Refusal> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..size));
        taken.inspect(|_| self.at += size).ok_or(Refusal::BadParameter)
    }

    fn length(&mut self) -> Result<usize, Refusal> {
        Ok(word(self.take(4)?, 0)? as usize)
    }

    fn buffer(&mut self) -> Result<&'a [u8], Refusal> {
        let length = self.length()?;
        if length > 0 {
            self.at = self.at.next_multiple_of(8);
        }
        self.take(length)
    }
}

fn word(bytes: &[u8], index: usize) -> Result<u32, Refusal> {
    let word = bytes.as_chunks().0.get(index);
    word.map(|&word| u32::from_le_bytes(word)).ok_or(Refusal::BadParameter)
}

fn text(buffer: &[u8]) -> Result<&[u8], Refusal> {
    buffer.strip_suffix(&[0]).filter(|text| !text.contains(&0)).ok_or(Refusal::BadParameter)
}

/// Returns the request and the shape of its reply. `scalars` packs the method and the buffer
/// counts.
pub fn decode(object: u32, scalars: u32, bytes: &[u8]) -> Result<(Request<'_>, Reply), Refusal> {
    let [handles, outputs, inputs, method] = scalars.to_le_bytes();
    if handles != 0 {
        return Err(Refusal::Unsupported);
    }
    let mut reader = Reader { bytes, at: 0 };
    let inputs: Vec<_> = (0..inputs).map(|_| reader.buffer()).collect::<Result<_, _>>()?;
    let outputs: Vec<_> = (0..outputs).map(|_| reader.length()).collect::<Result<_, _>>()?;
    let request = interpret(object, method & 0x1f, &inputs, &outputs)?;
    if outputs.iter().sum::<usize>() > MAX_REPLY {
        return Err(Refusal::NoMemory);
    }
    Ok((request, Reply(outputs)))
}

/// Decodes a call by its object, its method number and the shape of its buffers.
fn interpret<'a>(
    object: u32,
    method: u8,
    inputs: &[&'a [u8]],
    outputs: &[usize],
) -> Result<Request<'a>, Refusal> {
    let (numbers, strings) = inputs.split_first().ok_or(Refusal::Unsupported)?;
    let word = |index| word(numbers, index);
    let long = |index| Ok(u64::from(word(index)?) | u64::from(word(index + 1)?) << 32);
    Ok(match (object, method, strings, outputs) {
        (CONTROL, 0, [name], [(8..), _]) => Request::OpenObject { name: text(name)? },
        (CONTROL, 1, [], [(4..), _]) => Request::CloseObject,
        // Method 19 names an environment variable that lists folders. It is ignored, and the
        // configured folders are searched.
        (FILES, 0, [name, mode], [(4..)]) | (FILES, 19, [_, _, name, mode], [(4..)]) => {
            Request::Open { name: text(name)?, mode: text(mode)? }
        }
        (FILES, 3, [], []) => Request::Close { file: word(0)? },
        (FILES, 4, [], &[(8..), room]) => match word(1)? as usize {
            size if size <= room => Request::Read { file: word(0)?, size },
            _ => return Err(Refusal::BadParameter),
        },
        (FILES, 8, [], [(4..)]) => Request::Tell { file: word(0)? },
        (FILES, 9, [], []) => {
            Request::Seek { file: word(0)?, offset: word(1)? as i32, whence: word(2)? }
        }
        (FILES, 10, [], [(8..)]) => Request::Length { file: word(0)? },
        (FILES, 22, [name], [(1..)]) => Request::Exists { name: text(name)? },
        // Methods from 31 up are all sent as 31, with the real number in the first word.
        (FILES, 31, [name], [(96..)]) if word(0)? == 31 => Request::Stat { name: text(name)? },
        (MEMORY, 0, [], [(8..)]) => {
            Request::Map { flags: word(2)?, size: word(4)?.into(), is_wide: false }
        }
        (MEMORY, 1, [], []) => Request::Unmap { address: word(0)?.into(), size: word(1)?.into() },
        (MEMORY, 2, [], [(16..)]) => {
            Request::Map { flags: word(2)?, size: long(6)?, is_wide: true }
        }
        (MEMORY, 3, [], []) => Request::Unmap { address: long(0)?, size: long(2)? },
        _ => return Err(Refusal::Unsupported),
    })
}

/// The lengths that the DSP expects of a reply's buffers.
#[derive(Debug, PartialEq)]
pub struct Reply(Vec<usize>);

impl Reply {
    /// Encodes a reply, with each buffer padded with zeros or truncated to the expected length.
    pub fn encode(&self, contents: &[&[u8]]) -> Vec<u8> {
        let mut message = Vec::new();
        for (index, &length) in self.0.iter().enumerate() {
            message.extend((length as u32).to_le_bytes());
            if length > 0 {
                let start = message.len().next_multiple_of(8);
                message.resize(start, 0);
                message.extend(contents.get(index).copied().unwrap_or_default());
                message.resize(start + length, 0);
            }
        }
        message
    }
}

/// Encodes integers for a message's first buffer.
pub fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// The scalars and bytes of a request.
    pub fn request(method: u32, inputs: &[&[u8]], outputs: &[u32]) -> (u32, Vec<u8>) {
        let mut bytes = Reply(inputs.iter().map(|input| input.len()).collect()).encode(inputs);
        bytes.extend(words(outputs));
        (method << 24 | (inputs.len() << 16 | outputs.len() << 8) as u32, bytes)
    }

    fn refusal(object: u32, (scalars, bytes): (u32, Vec<u8>)) -> Refusal {
        decode(object, scalars, &bytes).unwrap_err()
    }

    #[test]
    fn buffers_start_at_multiples_of_eight_unless_empty() {
        let reply = Reply(vec![2, 0, 3]).encode(&[b"abc", b"d", b"e"]);
        assert_eq!(reply, b"\x02\0\0\0\0\0\0\0ab\0\0\0\0\x03\0\0\0\0\0\0\0\0\0e\0\0");
        let read = words(&[8, 0, 5, 100, 8, 128]);
        let expected = (Request::Read { file: 5, size: 100 }, Reply(vec![8, 128]));
        assert_eq!(decode(FILES, 0x0401_0200, &read), Ok(expected));
    }

    #[test]
    fn a_request_cut_short_anywhere_is_refused() {
        let inputs: [&[u8]; 5] = [&words(&[2, 2, 5, 2]), b"V\0", b";\0", b"a.so\0", b"r\0"];
        let (scalars, bytes) = request(19, &inputs, &[4]);
        let (open, _) = decode(FILES, scalars, &bytes).unwrap();
        assert_eq!(open, Request::Open { name: b"a.so", mode: b"r" });
        for end in 0..bytes.len() {
            assert_eq!(decode(FILES, scalars, &bytes[..end]), Err(Refusal::BadParameter), "{end}");
        }
    }

    #[test]
    fn lengths_and_strings_are_checked() {
        let read = |size, room| refusal(FILES, request(4, &[&words(&[1, size])], &[8, room]));
        assert_eq!(read(9, 8), Refusal::BadParameter);
        assert_eq!(read(u32::MAX, u32::MAX), Refusal::NoMemory);
        for name in [&b""[..], b"open", b"a\0b\0"] {
            let exists = request(22, &[&words(&[4]), name], &[1]);
            assert_eq!(refusal(FILES, exists), Refusal::BadParameter);
        }
    }

    #[test]
    fn methods_that_write_and_unknown_objects_are_unsupported() {
        let write = request(5, &[&words(&[1, 1]), b"x"], &[8]);
        assert_eq!(refusal(FILES, write), Refusal::Unsupported);
        let remove = request(24, &[&words(&[2]), b"x\0"], &[]);
        assert_eq!(refusal(FILES, remove), Refusal::Unsupported);
        assert_eq!(refusal(9, request(3, &[&words(&[1])], &[])), Refusal::Unsupported);
    }
}
