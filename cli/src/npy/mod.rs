//! A bundle's tensors as NumPy's `.npy` files. Nothing is converted but the order of elements and
//! of their bytes.

mod header;

use std::fmt;
use std::io::Read;

use header::{Header, read_up_to};
use tgrt::{BundleTensor, DType};

use super::Result;

/// Each type that NumPy has, its letter there, and its name less the width.
const KINDS: [(&[DType], char, &str); 5] = [
    (&[DType::I8, DType::I16, DType::I32, DType::I64], 'i', "int"),
    (&[DType::U8, DType::U16, DType::U32, DType::U64], 'u', "uint"),
    (&[DType::F16, DType::F32, DType::F64], 'f', "float"),
    (&[DType::C64, DType::C128], 'c', "complex"),
    (&[DType::BOOL], 'b', "bool"),
];

/// An array's dtype and shape, in NumPy's terms.
#[derive(PartialEq)]
struct Layout {
    kind: char,
    /// Of an element, in bytes.
    width: usize,
    shape: Vec<u64>,
}

fn kind_of(dtype: DType) -> Option<char> {
    KINDS.iter().find(|known| known.0.contains(&dtype)).map(|known| known.1)
}

impl Layout {
    /// A type that NumPy lacks travels as its bits, in unsigned integers.
    fn of(tensor: &BundleTensor) -> Self {
        let kind = kind_of(tensor.dtype).unwrap_or('u');
        match tensor.dtype.bits() as usize / 8 {
            0 => Self { kind, width: 1, shape: vec![tensor.size as u64] },
            width => Self { kind, width, shape: tensor.shape.clone() },
        }
    }

    /// Nothing, unless the elements are numbers.
    fn described_by(header: &Header) -> Option<Self> {
        let descr = header.descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(&header.descr);
        let &(_, kind, _) = KINDS.iter().find(|known| descr.starts_with(known.1))?;
        let width = descr[1..].parse::<u8>().ok()?.into();
        Some(Self { kind, width, shape: header.shape.clone() })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = KINDS.iter().find(|known| known.1 == self.kind).map_or("", |known| known.2);
        let bits = if self.kind == 'b' { String::new() } else { (self.width * 8).to_string() };
        write!(f, "{name}{bits} of shape {}", header::tuple(&self.shape))
    }
}

/// What goes before the bytes of `tensor` in its file.
pub fn header_of(tensor: &BundleTensor) -> Vec<u8> {
    let Layout { kind, width, shape } = Layout::of(tensor);
    let descr = format!("{}{kind}{width}", if width == 1 { '|' } else { '<' });
    Header { descr, fortran_order: false, shape }.to_bytes()
}

/// The bytes of `tensor`, row-major and little-endian, from a file with its dtype and shape.
pub fn read(file: &mut impl Read, tensor: &BundleTensor) -> Result<Vec<u8>> {
    let header = Header::read(file)?;
    let Layout { kind, width, shape } = check_layout(&header, tensor)?;
    let mut bytes = read_up_to(file, tensor.size)?;
    if bytes.len() < tensor.size {
        let (has, size) = (bytes.len(), tensor.size);
        return Err(format!("it is truncated: it has {has} of its {size} bytes of data").into());
    }
    if !read_up_to(file, 1)?.is_empty() {
        return Err("more follows its array; save one array to a file".into());
    }
    if header.descr.starts_with('>') {
        let number = if kind == 'c' { width / 2 } else { width };
        bytes.chunks_exact_mut(number).for_each(<[u8]>::reverse);
    }
    if kind == 'b' {
        // NumPy takes any other byte as true, where a kernel may assume 1.
        bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    let is_transposed = header.fortran_order && !bytes.is_empty();
    Ok(if is_transposed { row_major(&bytes, width, &shape) } else { bytes })
}

fn check_layout(header: &Header, tensor: &BundleTensor) -> Result<Layout> {
    let wanted = Layout::of(tensor);
    let found = match Layout::described_by(header) {
        Some(found) if found == wanted => return Ok(wanted),
        Some(found) => found.to_string(),
        None if header.descr.starts_with("|O") => "Python objects".into(),
        None => format!("the dtype {:?}", header.descr),
    };
    let note = match kind_of(tensor.dtype) {
        Some(_) => String::new(),
        None => format!(" (the bits of {:?}, which NumPy lacks; use .view)", tensor.dtype),
    };
    Err(format!("expected {wanted}{note}, but it holds {found}").into())
}

/// Reorders the elements, of which there are some, from Fortran's order.
fn row_major(columns: &[u8], width: usize, shape: &[u64]) -> Vec<u8> {
    let stride = |next: &mut usize, &length: &u64| {
        Some((length as usize, std::mem::replace(next, *next * length as usize)))
    };
    let axes: Vec<_> = shape.iter().scan(width, stride).collect();
    let (mut rows, mut index, mut at) = (Vec::with_capacity(columns.len()), vec![0; axes.len()], 0);
    while rows.len() < columns.len() {
        rows.extend_from_slice(&columns[at..at + width]);
        for (position, &(length, stride)) in index.iter_mut().zip(&axes).rev() {
            (*position, at) = (*position + 1, at + stride);
            if *position < length {
                break;
            }
            (*position, at) = (0, at - length * stride);
        }
    }
    rows
}
