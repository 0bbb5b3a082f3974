//! Exchanging memory with other frameworks through DLPack 1.x, with no copy.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::buffer::Origin;
use super::dtype::size_in_bytes;
use super::parent_device::ParentDevice;
use super::{Buffer, DType, DeviceCore, HostMemory};
use crate::error::{Result, bail, error};

const VERSION: [u32; 2] = [1, 1];
const READ_ONLY: u64 = 1;
/// The flag for a tensor in which each element that is narrower than a byte takes a whole byte.
const SUBBYTE_PADDED: u64 = 4;
const CPU: i32 = 1;
/// The device types whose memory the host can address: `kDLCPU`, `kDLCUDAHost` and `kDLROCMHost`.
const HOST_VISIBLE_TYPES: [i32; 3] = [CPU, 3, 11];
const MAX_RANK: usize = 64;

/// DLPack's `DLManagedTensorVersioned`, with the fields of its `DLTensor` inlined.
#[repr(C)]
pub struct Managed {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
    flags: u64,
    data: *mut u8,
    device_type: i32,
    device_id: i32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

/// The DLPack device type and id of `device`, if DLPack can describe its memory.
fn dlpack_device(device: &dyn ParentDevice) -> Option<(i32, i32)> {
    Some((device.capabilities().dlpack_device_type?, device.backend().info().native_device as i32))
}

/// Creates a buffer that uses a dense tensor's memory. On success the buffer owns the tensor.
///
/// # Safety
/// `tensor` is a valid DLPack tensor, of any version.
pub unsafe fn import(device: &Arc<DeviceCore>, tensor: NonNull<Managed>) -> Result<Buffer> {
    // SAFETY: the version comes first in every version.
    let [major, minor] = unsafe { tensor.cast::<[u32; 2]>().read() };
    if major != VERSION[0] {
        bail!(
            Unsupported,
            "the tensor's DLPack version is {major}.{minor}; a DLManagedTensorVersioned of version 1 is needed"
        );
    }
    // SAFETY: the version says that this is the layout.
    let managed = unsafe { tensor.as_ref() };
    let is_on_device = dlpack_device(&**device) == Some((managed.device_type, managed.device_id));
    if !is_on_device && !HOST_VISIBLE_TYPES.contains(&managed.device_type) {
        bail!(
            Unsupported,
            "the tensor is on DLPack device type {}, number {}, which is neither the host nor {}",
            managed.device_type,
            managed.device_id,
            device.name()
        );
    }
    // SAFETY: the caller promises a valid tensor.
    let size = unsafe { managed.dense_size() }?;
    let start = match NonNull::new(managed.data) {
        Some(data) => NonNull::new(data.as_ptr().wrapping_add(managed.byte_offset as usize)),
        None => (size == 0).then(HostMemory::nowhere),
    };
    let (deleter, address) = (managed.deleter, tensor.expose_provenance().get());
    let release = move || {
        if let Some(deleter) = deleter {
            // SAFETY: the buffer owns the tensor, and this runs once.
            unsafe { deleter(ptr::with_exposed_provenance_mut(address)) };
        }
    };
    let start = start.ok_or_else(|| {
        error!(InvalidArgument, "the tensor has {size} bytes, but its data is NULL")
    })?;
    let (read_only, release) = (managed.flags & READ_ONLY != 0, Some(Box::new(release) as _));
    // SAFETY: the producer keeps the memory valid until its deleter is called.
    unsafe {
        if is_on_device && size > 0 {
            Buffer::adopt(device, start.addr().get() as u64, size, read_only, release)
        } else {
            Buffer::wrap(device, HostMemory { start, size, read_only, release })
        }
    }
}

impl Managed {
    /// # Safety
    /// `shape`, and `strides` unless it is null, have `rank` entries.
    unsafe fn dense_size(&self) -> Result<usize> {
        let rank = usize::try_from(self.rank)
            .ok()
            .filter(|&rank| rank <= MAX_RANK && (rank == 0 || !self.shape.is_null()));
        let rank = rank.ok_or_else(|| {
            error!(
                InvalidArgument,
                "the tensor has no shape, or a rank ({}) outside 0 to {MAX_RANK}", self.rank
            )
        })?;
        let read_axes = |array: *mut i64| {
            // SAFETY: the caller promises that the arrays have `rank` entries.
            (0..rank).map(|axis| unsafe { array.add(axis).read() }).collect::<Vec<_>>()
        };
        let shape = read_axes(self.shape);
        let lengths =
            shape.iter().map(|&length| u64::try_from(length).ok()).collect::<Option<Vec<_>>>();
        let bits = u64::from(self.bits) * u64::from(self.lanes);
        let bits = if self.flags & SUBBYTE_PADDED != 0 { bits.next_multiple_of(8) } else { bits };
        let size = lengths.and_then(|lengths| tensor_size(bits, &lengths));
        let size = size.ok_or_else(|| {
            error!(
                InvalidArgument,
                "the tensor's shape {shape:?} is not a representable number of bytes"
            )
        })?;
        if size > 0 && !self.strides.is_null() {
            let (strides, dense) = (read_axes(self.strides), dense_strides(&shape));
            if (0..rank).any(|axis| shape[axis] > 1 && strides[axis] != dense[axis]) {
                bail!(
                    Unsupported,
                    "the tensor of shape {shape:?} has strides {strides:?}; make it contiguous and row-major first"
                );
            }
        }
        Ok(size as usize)
    }
}

/// The size of a dense tensor, rounded up to whole bytes.
fn tensor_size(element_bits: u64, shape: &[u64]) -> Option<u64> {
    let count = size_in_bytes(8, shape)?;
    u64::try_from((u128::from(count) * u128::from(element_bits)).div_ceil(8)).ok()
}

fn dense_strides(shape: &[i64]) -> Vec<i64> {
    (0..shape.len())
        .map(|axis| {
            shape[axis + 1..].iter().fold(1, |stride, &length| length.saturating_mul(stride))
        })
        .collect()
}

/// What an exported tensor owns. The consumer sees only the first field.
#[repr(C)]
struct Exported {
    managed: Managed,
    shape: Vec<i64>,
    strides: Vec<i64>,
    _buffer: Buffer,
}

/// Records that other libraries' GPU streams may use this memory, and any memory that it maps.
fn mark_exported(buffer: &Buffer) {
    if dlpack_device(&*buffer.block.device).is_some() {
        buffer.block.exported.store(true, Relaxed);
    }
    if let Origin::Mapped { source, .. } = &buffer.block.origin {
        mark_exported(source);
    }
}

/// Describes the start of `buffer` as a dense tensor, which keeps it alive until its deleter runs.
pub fn export(buffer: &Buffer, dtype: DType, shape: &[u64]) -> Result<NonNull<Managed>> {
    unsafe extern "C" fn delete(tensor: *mut Managed) {
        // SAFETY: DLPack has the consumer pass the exported pointer, once.
        let exported = unsafe { Box::from_raw(tensor.cast::<Exported>()) };
        let _ = crate::error::catch_panic(|| {
            drop(exported);
            Ok(())
        });
    }
    buffer.memory()?;
    let on_device = || {
        buffer
            .device_address()
            .map(|address| ptr::without_provenance_mut(address as usize))
            .zip(dlpack_device(&*buffer.block.device))
    };
    let Some((data, (device_type, device_id))) =
        buffer.host_pointer().map(|data| (data.as_ptr(), (CPU, 0))).or_else(on_device)
    else {
        bail!(
            Unsupported,
            "this buffer of {} cannot be exported, because it has no address; copy it to a TG_MEM_HOST buffer",
            buffer.block.device.name()
        );
    };
    let fits =
        tensor_size(dtype.bits().into(), shape).is_some_and(|size| size <= buffer.size as u64);
    let lengths =
        shape.iter().map(|&length| i64::try_from(length).ok()).collect::<Option<Vec<_>>>();
    let Some(mut shape) = lengths.filter(|lengths| fits && lengths.len() <= MAX_RANK) else {
        bail!(
            InvalidArgument,
            "the shape {shape:?} of {dtype:?} does not fit a buffer of {} bytes, or has over {MAX_RANK} axes",
            buffer.size
        );
    };
    // Export 4-bit floats as two-lane elements, because PyTorch accepts them only in pairs. Pairs
    // also give the right size to a consumer that rounds each element up to a byte.
    let pairs = shape.last_mut().filter(|length| dtype == DType::F4 && **length % 2 == 0);
    let lanes = pairs.map_or(1, |length| {
        *length /= 2;
        2
    });
    mark_exported(buffer);
    let mut strides = dense_strides(&shape);
    let managed = Managed {
        version: VERSION,
        context: ptr::null_mut(),
        deleter: Some(delete),
        flags: if buffer.is_read_only() { READ_ONLY } else { 0 },
        data,
        device_type,
        device_id,
        rank: shape.len() as i32,
        code: dtype.code() as u8,
        bits: dtype.bits() as u8,
        lanes,
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    let exported = Box::new(Exported { managed, shape, strides, _buffer: buffer.clone() });
    Ok(NonNull::from(Box::leak(exported)).cast())
}
