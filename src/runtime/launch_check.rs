//! Checks a launch's arguments and grid against its kernel, and appends it to a launch list.

use std::ptr::NonNull;

use super::launch_list::LaunchList;
use super::slot::Slot;
use super::{Arg, Arguments, Buffer, Grid, Kernel, arguments, image};
use crate::backend::{GroupId, Launch};
use crate::compile::ParamKind;
use crate::error::{Error, Result, bail, error};

/// Hooks into the checking of a launch. The defaults suit a launch that is not being recorded.
pub trait Parameters {
    /// Word `word` of the list is to take the scalar parameter or expression `index`.
    fn scalar(&mut self, _index: u32, _slot: Slot, _word: usize, _argument: usize) -> Result<()> {
        bail!(InvalidArgument, "is a PARAM, which only a recorder takes")
    }

    /// If `buffer` is a parameter, records that word `word` is to take it, and returns true.
    #[inline(always)]
    fn buffer(
        &mut self,
        _buffer: &Buffer,
        _offset: usize,
        _dtype: u32,
        _slot: Slot,
        _word: usize,
        _argument: usize,
    ) -> Result<bool> {
        Ok(false)
    }

    /// The word for a buffer argument, if it was computed beforehand.
    #[inline(always)]
    fn buffer_word(&self, _argument: usize) -> Option<Result<u64>> {
        None
    }

    /// The launch's grid refers to parameters. Returns a placeholder grid to check and store.
    fn grid(&mut self, _grid: Grid, _max_groups: [u32; 3]) -> Result<Grid> {
        bail!(InvalidArgument, "the grid refers to a parameter, which only a recorder takes")
    }
}

/// For a launch that is not being recorded.
pub struct NoParameters;

impl Parameters for NoParameters {}

/// The word for each buffer argument of a launch, computed before the queue is locked. Where
/// buffers are not addresses, computing one can call the driver.
pub struct BufferWords(Vec<Result<u64>>);

impl BufferWords {
    /// Errors are kept, for [`LaunchList::push`] to report in the order of the arguments.
    pub fn compute(kernel: &Kernel, args: &(impl Arguments + ?Sized)) -> Self {
        let word = |(&slot, index): (&Slot, usize)| match args.get(index)? {
            Arg::Buffer(buffer, offset) if slot.takes_buffer() => {
                let may_write = || kernel.may_write(index);
                arguments::buffer_word(buffer, offset, kernel.0.device_id, slot, may_write)
            }
            _ => Ok(0),
        };
        Self(kernel.0.slots.iter().zip(0..args.count()).map(word).collect())
    }
}

impl Parameters for BufferWords {
    fn buffer_word(&self, argument: usize) -> Option<Result<u64>> {
        self.0.get(argument).cloned()
    }
}

impl LaunchList {
    /// Checks a launch and appends it. Returns false for a valid launch of no groups. In that case,
    /// and after an error, the list is unchanged.
    #[inline(always)]
    pub fn push(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
        parameters: &mut impl Parameters,
    ) -> Result<bool> {
        let before = self.checkpoint();
        let pushed = self.append(kernel, grid, args, parameters);
        if !matches!(pushed, Ok(true)) {
            self.undo(before);
        }
        pushed
    }

    #[inline(always)]
    fn append(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        args: &(impl Arguments + ?Sized),
        parameters: &mut impl Parameters,
    ) -> Result<bool> {
        let loaded = &*kernel.0;
        if args.count() != loaded.slots.len() {
            return Err(wrong_count(kernel, args.count()));
        }
        let (first_word, block_size) = (self.words.len(), usize::from(loaded.code.words));
        self.make_room(block_size + args.count())?;
        self.words.resize(first_word + block_size, 0);
        let limits = &loaded.code.limits;
        let (mut max_groups, mut local_bytes) = (limits.groups, 0);
        for (index, &slot) in loaded.slots.iter().enumerate() {
            let word = first_word + usize::from(slot.word);
            let arg =
                args.get(index).map_err(|error| error.context(kernel.describe_argument(index)))?;
            let value = match arg {
                Arg::Buffer(buffer, offset) if slot.takes_buffer() => {
                    let dtype = args.dtype(index);
                    let is_parameter = (slot.check_dtype(dtype))
                        .and_then(|()| parameters.buffer(buffer, offset, dtype, slot, word, index));
                    match is_parameter {
                        Ok(false) => {
                            self.hold(&buffer.block);
                            match parameters.buffer_word(index) {
                                Some(word) => word,
                                None => arguments::buffer_word(
                                    buffer,
                                    offset,
                                    loaded.device_id,
                                    slot,
                                    || kernel.may_write(index),
                                ),
                            }
                        }
                        other => other.map(|_| 0),
                    }
                }
                Arg::Buffer(buffer, offset) if slot.kind == ParamKind::Image => {
                    match parameters.buffer(buffer, offset, 0, slot, word, index) {
                        Ok(false) => self.put_image(word, buffer, offset, kernel, index),
                        other => other.map(|_| 0),
                    }
                }
                Arg::GroupId(_) if slot.is_integer() && !loaded.code.takes_group_ids => {
                    Err(error!(
                        InvalidArgument,
                        "is a GROUP_ID, which only a plain function takes; this language has built-in ids"
                    ))
                }
                Arg::GroupId(axis) if slot.is_integer() => {
                    self.push_group_id(slot, axis, &mut max_groups).map(|()| 0)
                }
                Arg::Param(parameter) => {
                    parameters.scalar(parameter, slot, word, index).map(|()| 0)
                }
                Arg::Local(size) if slot.kind == ParamKind::Local => {
                    claim_local(size, &mut local_bytes, limits.local_bytes)
                }
                Arg::Bytes(bytes)
                    if slot.size > 8
                        && slot.is_value()
                        && bytes.len() == usize::from(slot.size) =>
                {
                    Ok(self.put_bytes(word, bytes))
                }
                scalar => slot.scalar(scalar),
            };
            self.words[word] = value.map_err(|error| wrong_argument(kernel, index, &error))?;
        }
        let mut launch = Launch {
            kernel: NonNull::from(&loaded.code),
            groups: grid.groups(),
            local: [1; 3],
            rank: grid.rank(),
            counts_items: false,
            has_offset: false,
            shared_bytes: 0,
            first_word: first_word as u32,
            group_ids: (self.words.len() - first_word - block_size) as u16,
        };
        if !grid.is_plain(limits, max_groups) {
            if !grid.is_usual(limits, max_groups) {
                let appended = self.append_with_grid(kernel, launch, *grid, max_groups, parameters);
                return appended.map_err(|error| kernel.name_in(error));
            }
            grid.apply(&mut launch);
        }
        if grid.count() == 0 {
            return Ok(false);
        }
        self.hold_kernel(kernel);
        self.launches.push(launch);
        Ok(true)
    }

    /// The end of [`append`](Self::append), for a grid that needs the full checks.
    #[inline(never)]
    fn append_with_grid(
        &mut self,
        kernel: &Kernel,
        mut launch: Launch,
        grid: Grid,
        max_groups: [u32; 3],
        parameters: &mut impl Parameters,
    ) -> Result<bool> {
        let grid = if grid.has_parameters() { parameters.grid(grid, max_groups)? } else { grid };
        grid.check(&kernel.0.code.limits, max_groups)?;
        if grid.count() == 0 {
            return Ok(false);
        }
        grid.apply(&mut launch);
        launch.has_offset = grid.offsets() != [0; 3];
        if launch.has_offset {
            self.make_room(3)?;
            self.words.extend(grid.offsets());
        }
        self.hold_kernel(kernel);
        self.launches.push(launch);
        Ok(true)
    }

    #[inline(always)]
    fn push_group_id(&mut self, slot: Slot, axis: u32, max_groups: &mut [u32; 3]) -> Result<()> {
        let Some(max) = max_groups.get_mut(axis as usize) else {
            bail!(InvalidArgument, "is the group id of axis {axis}; the axes are 0, 1 and 2");
        };
        // The largest group id must fit the parameter's type.
        *max = (*slot.range().end() as u64 + 1).min((*max).into()) as u32;
        self.words.push(GroupId::new(slot.word, axis).0);
        Ok(())
    }

    /// Stores the words of argument `index`, an image, from `word` on, and returns the first.
    #[inline(never)]
    fn put_image(
        &mut self,
        word: usize,
        buffer: &Buffer,
        offset: usize,
        kernel: &Kernel,
        index: usize,
    ) -> Result<u64> {
        let (slot, device) = (kernel.0.slots[index], kernel.0.device_id);
        let words = image::image_words(buffer, offset, device, slot, kernel.may_write(index))?;
        self.hold(&buffer.block);
        let places = self.words[word..].iter_mut().take(slot.words());
        places.zip(words).for_each(|(place, word)| *place = word);
        Ok(words[0])
    }

    /// Stores a value of several words from `word` on, and returns the first.
    #[inline(never)]
    fn put_bytes(&mut self, word: usize, bytes: &[u8]) -> u64 {
        object::pod::bytes_of_slice_mut(&mut self.words[word..])[..bytes.len()]
            .copy_from_slice(bytes);
        self.words[word]
    }
}

/// Adds a `LOCAL` argument to the total, and returns the argument's word.
#[inline(never)]
fn claim_local(size: u32, total: &mut u64, limit: u32) -> Result<u64> {
    *total += u64::from(size);
    if size == 0 || *total > limit.into() {
        bail!(
            InvalidArgument,
            "asks for {size} bytes of local memory; it must be at least 1, and the limit for all arguments together is {limit}"
        );
    }
    Ok(size.into())
}

#[cold]
fn wrong_count(kernel: &Kernel, count: usize) -> Error {
    let expected = kernel.0.slots.len();
    let declared = if expected <= 16 { format!(" (`{}`)", kernel.entry()) } else { String::new() };
    kernel.name_in(error!(
        InvalidArgument,
        "it takes {expected} arguments{declared}, but the count is {count}"
    ))
}

#[cold]
fn wrong_argument(kernel: &Kernel, index: usize, error: &Error) -> Error {
    Error::new(error.kind(), format_args!("{} {error}", kernel.describe_argument(index)))
}
