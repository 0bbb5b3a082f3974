//! Converts between a bundle's tensors and NumPy's `.npy` files. Reading may reorder elements and
//! swap their bytes, but never casts a value. The `ndarray-npy` crate parses and writes the header.

use std::error::Error;
use std::fmt;
use std::io::Read;

use ndarray::{ArrayView, Axis, ShapeBuilder};
use ndarray_npy::npy::header::{Header, Layout};
use py_literal::Value;
use tgrt::{BundleTensor, DType};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes.
const MAX_HEADER: usize = 10_000;

/// NumPy's kinds of number: our types of that kind, its letter in a header, and its name's prefix.
const KINDS: [(&[DType], char, &str); 5] = [
    (&[DType::I8, DType::I16, DType::I32, DType::I64], 'i', "int"),
    (&[DType::U8, DType::U16, DType::U32, DType::U64], 'u', "uint"),
    (&[DType::F16, DType::F32, DType::F64], 'f', "float"),
    (&[DType::C64, DType::C128], 'c', "complex"),
    (&[DType::BOOL], 'b', "bool"),
];

/// An array's dtype and shape, in NumPy's terms.
#[derive(PartialEq)]
struct ArrayType {
    kind: char,
    /// The size of an element, in bytes.
    width: usize,
    shape: Vec<usize>,
}

fn kind_of(dtype: DType) -> Option<char> {
    KINDS.iter().find(|known| known.0.contains(&dtype)).map(|known| known.1)
}

impl ArrayType {
    /// A dtype that NumPy lacks is stored as unsigned integers with the same bits.
    fn of(tensor: &BundleTensor) -> Self {
        let kind = kind_of(tensor.dtype).unwrap_or('u');
        let shape = tensor.shape.iter().map(|&length| length as usize).collect();
        match tensor.dtype.bits() as usize / 8 {
            0 => Self { kind, width: 1, shape: vec![tensor.size] },
            width => Self { kind, width, shape },
        }
    }

    /// Parses a dtype such as `<f4`. Returns `None` unless the elements are numbers.
    fn parse(descr: &str, shape: &[usize]) -> Option<Self> {
        let descr = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let &(_, kind, _) = KINDS.iter().find(|known| descr.starts_with(known.1))?;
        Some(Self { kind, width: descr[1..].parse::<u8>().ok()?.into(), shape: shape.into() })
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = KINDS.iter().find(|known| known.1 == self.kind).map_or("", |known| known.2);
        let bits = if self.kind == 'b' { String::new() } else { (self.width * 8).to_string() };
        let shape = self.shape.iter().map(|&length| Value::Integer(length.into()));
        write!(f, "{name}{bits} of shape {}", Value::Tuple(shape.collect()))
    }
}

/// Returns the header that precedes the bytes of `tensor` in a `.npy` file.
pub fn header_of(tensor: &BundleTensor) -> Result<Vec<u8>> {
    let ArrayType { kind, width, shape } = ArrayType::of(tensor);
    let descr = format!("{}{kind}{width}", if width == 1 { '|' } else { '<' });
    let header = Header { type_descriptor: Value::String(descr), layout: Layout::Standard, shape };
    Ok(header.to_bytes()?)
}

/// Reads a file that has the dtype and shape of `tensor`. The result is row-major and little-endian.
pub fn read(file: &mut impl Read, tensor: &BundleTensor) -> Result<Vec<u8>> {
    read_as(file, |_| Ok(tensor.clone()))
}

/// Like [`read`], for the tensor that `choose` returns when it is given the file's shape.
pub fn read_as(
    file: &mut impl Read,
    choose: impl FnOnce(&[usize]) -> Result<BundleTensor>,
) -> Result<Vec<u8>> {
    let header = read_header(file)?;
    let tensor = &choose(&header.shape)?;
    let descr = header.type_descriptor.as_string().ok_or(UNKNOWN_HEADER)?;
    let ArrayType { kind, width, shape } = check_type(descr, &header.shape, tensor)?;
    let mut bytes = read_up_to(file, tensor.size)?;
    if bytes.len() < tensor.size {
        let (has, size) = (bytes.len(), tensor.size);
        return Err(format!("it is truncated: it has {has} of its {size} bytes of data").into());
    }
    if !read_up_to(file, 1)?.is_empty() {
        return Err("more follows its array; save each array to its own file".into());
    }
    if descr.starts_with('>') {
        let number_size = if kind == 'c' { width / 2 } else { width };
        bytes.chunks_exact_mut(number_size).for_each(<[u8]>::reverse);
    }
    if kind == 'b' {
        // NumPy treats any nonzero byte as true, but a kernel may assume that true is 1.
        bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    if header.layout.is_fortran() && !bytes.is_empty() {
        // The extra first axis runs over the bytes of one element.
        let array = ArrayView::from_shape([vec![width], shape].concat().f(), &bytes)?;
        return Ok(array.lanes(Axis(0)).into_iter().flatten().copied().collect());
    }
    Ok(bytes)
}

fn check_type(descr: &str, shape: &[usize], tensor: &BundleTensor) -> Result<ArrayType> {
    let wanted = ArrayType::of(tensor);
    let found = match ArrayType::parse(descr, shape) {
        Some(found) if found == wanted => return Ok(wanted),
        Some(found) => found.to_string(),
        None if descr.starts_with("|O") => "Python objects".into(),
        None => format!("the dtype {descr:?}"),
    };
    let note = match kind_of(tensor.dtype) {
        Some(_) => String::new(),
        None => format!(" (the bits of {:?}, which NumPy lacks; use .view)", tensor.dtype),
    };
    Err(format!("expected {wanted}{note}, but it holds {found}").into())
}

const TRUNCATED: &str = "it is truncated, in its header";
const UNKNOWN_HEADER: &str = "it is damaged: its header is not one that NumPy writes";

/// The crate allocates whatever length a file claims, and its parser needs exponential time for
/// nested brackets. So the header's text is read and bounded here first.
fn read_header(file: &mut impl Read) -> Result<Header> {
    let mut text = read_header_text(file)?;
    if text.contains(&b'[') {
        return Err("it holds a structured array; save only the field that you need".into());
    }
    let is_nested = text.iter().filter(|byte| b"{(".contains(byte)).count() > 2;
    // The crate would accept a length such as `03`, which Python does not.
    let has_leading_zero = text.windows(3).any(|it| matches!(it, [..b'0', b'0', b'1'..=b'9']));
    if is_nested || has_leading_zero {
        return Err(UNKNOWN_HEADER.into());
    }
    // NumPy also accepts Python 2's integers, such as `3L`, and a header with no final newline.
    text.dedup_by(|byte, previous| *byte == b'L' && previous.is_ascii_digit());
    let text = [text.trim_ascii(), b"\n"].concat();
    let framed = [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), &text].concat();
    Ok(Header::from_reader(&mut &framed[..]).map_err(|_| UNKNOWN_HEADER)?)
}

fn read_header_text(file: &mut impl Read) -> Result<Vec<u8>> {
    let start = read_up_to(file, MAGIC.len() + 2)?;
    let length_size = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some([major, minor]) => {
            return Err(format!("its version is {major}.{minor}, not 1.0, 2.0 or 3.0").into());
        }
        Some(_) => return Err(TRUNCATED.into()),
        None => return Err(describe_other_file(&start).into()),
    };
    let mut read_exactly = |size| -> Result<_> {
        Ok(Some(read_up_to(file, size)?).filter(|bytes| bytes.len() == size).ok_or(TRUNCATED)?)
    };
    match read_exactly(length_size)?.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)) {
        length @ ..=MAX_HEADER => read_exactly(length),
        length => Err(format!("it is damaged: its header claims {length} bytes").into()),
    }
}

fn describe_other_file(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty",
        _ if MAGIC.starts_with(start) => TRUNCATED,
        [b'P', b'K', ..] => "it is an archive, such as a .npz; save each array with numpy.save",
        b"version " => "it seems to be a Git LFS pointer, not the file itself; run `git lfs pull`",
        _ => "it is not a .npy file; write one with numpy.save",
    }
}

/// Reads at most `size` bytes. Memory grows only as bytes arrive, so a short file costs little.
fn read_up_to(file: &mut impl Read, size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
