//! Interleaves the lanes' copies of a private array.
//!
//! With one copy after another, `a[k]` is a gather even when `k` is uniform. Interleaved, element
//! `k` of every lane is one vector. The array is cut into *granules*, and granule `g` of lane `l`
//! moves to position `g * width + l`. Pointers into the array keep their values, and each access
//! translates its address. So this works only if every access to the array can be found.

use std::collections::{HashMap, HashSet};

use crate::compile::portable::ssa::{Binary, Cast, Function, Op, Type, Value};

/// Interleaves those of `arrays` that allow it, and returns them. `lane` is the lane's number.
pub fn interleave(
    function: &mut Function,
    arrays: &[Value],
    lane: Value,
    width: u32,
) -> HashSet<Value> {
    let (users, mut layouts, mut interleaved) = (function.users(), HashMap::new(), HashSet::new());
    for &array in arrays {
        let Some(accesses) = accesses(function, &users, array) else { continue };
        if let Some(granule) = granule(function, &accesses) {
            layouts.extend(accesses.into_iter().map(|access| (access, (array, granule))));
            interleaved.insert(array);
        }
    }
    function.rewrite(|function, access| {
        let &(array, granule) = layouts.get(&access)?;
        Some(Layout { array, granule, lane, width }.translate(function, access))
    });
    interleaved
}

/// The loads and stores of `array`, or `None` if a pointer into it is used in any other way.
fn accesses(function: &Function, users: &[Vec<Value>], array: Value) -> Option<Vec<Value>> {
    let (mut pointers, mut pending, mut found) = (HashSet::from([array]), vec![array], Vec::new());
    let mut combined = Vec::new();
    while let Some(pointer) = pending.pop() {
        for &user in &users[pointer.0] {
            let instruction = &function[user];
            match instruction.op {
                _ if instruction.is_ordered_access() => return None,
                Op::Load(_) => found.push(user),
                Op::Store(_) if instruction.operands[1] != pointer => found.push(user),
                Op::Compare(_) => combined.extend(&instruction.operands),
                Op::Offset(_) | Op::Phi | Op::Select if instruction.ty == function.pointer => {
                    combined.extend(
                        instruction
                            .operands
                            .iter()
                            .filter(|&&it| function[it].ty == function.pointer),
                    );
                    pending.extend(pointers.insert(user).then_some(user));
                }
                _ => return None,
            }
        }
    }
    combined.into_iter().all(|pointer| pointers.contains(pointer)).then_some(found)
}

/// The type that a load or a store moves, and its alignment.
fn moved(function: &Function, access: Value) -> (Type, u64) {
    match &function[access].op {
        Op::Store(store) => (function.ty(function[access].operands[1]), store.alignment),
        Op::Load(load) => (function.ty(access), load.alignment),
        _ => (Type::Void, 1),
    }
}

/// The size of a granule: each access must lie within one, or be a whole number of them.
fn granule(function: &Function, accesses: &[Value]) -> Option<u64> {
    let moved: Vec<_> = accesses.iter().map(|&access| moved(function, access)).collect();
    let suits = |granule: &u64| {
        moved.iter().all(|(ty, alignment)| {
            let size = u64::from(ty.bits() / 8);
            let can_split = !matches!(ty.scalar(), Type::Pointer(_)) && size % granule == 0;
            let is_whole = ty.bits() % 8 == 0 && size > 0;
            is_whole
                && *alignment >= size.min(*granule)
                && if size > *granule { can_split } else { size.is_power_of_two() }
        })
    };
    // Arrays of bytes or halves are often cleared or copied in words, and arrays of words are often
    // read as bytes. The accesses that have a variable index show the element's size.
    let is_indexed = |&access: &Value| {
        let address = &function[function[access].operands[0]];
        !address.is_leaf()
            && address.operands.last().is_some_and(|&it| function.as_int(it).is_none())
    };
    let indexed = accesses.iter().zip(&moved).filter(|(access, _)| is_indexed(access));
    let element = indexed.map(|(_, (ty, _))| ty.scalar().size()).max().unwrap_or(4);
    [8, 4, 2, 1].into_iter().filter(|&granule| granule <= element).find(suits)
}

struct Layout {
    array: Value,
    granule: u64,
    lane: Value,
    width: u32,
}

impl Layout {
    /// The distance from the start of the array to `pointer`.
    fn distance(&self, function: &mut Function, pointer: Value) -> Value {
        let ((pointer, offsets), index) =
            (function.offsets(pointer), Type::Int(function.pointer.bits()));
        let sum = offsets.into_iter().fold(function.int(&index, 0), |sum, offset| {
            let bytes = function.binary_with(Binary::Mul, offset.index, offset.scale);
            function.binary(Binary::Add, bytes, sum)
        });
        if pointer == self.array {
            return sum;
        }
        let [end, start] =
            [pointer, self.array].map(|it| function.cast(Cast::PtrToInt, it, index.clone()));
        let rest = function.binary(Binary::Sub, end, start);
        function.binary(Binary::Add, rest, sum)
    }

    fn translate(&self, function: &mut Function, access: Value) -> Value {
        let (ty, operands) = (moved(function, access).0, function[access].operands.clone());
        let (size, mut distance) = (u64::from(ty.bits() / 8), self.distance(function, operands[0]));
        let lane = function.resize(self.lane, function.pointer.bits(), false);
        let mut address = function.offset(self.array, lane, self.granule);
        if size < self.granule {
            let within = function.binary_with(Binary::And, distance, self.granule - 1);
            distance = function.binary(Binary::Sub, distance, within);
            address = function.offset(address, within, 1);
        }
        address = function.offset(address, distance, self.width.into());
        if size <= self.granule {
            function[access].operands[0] = address;
            if let Op::Load(access) | Op::Store(access) = &mut function[access].op {
                access.alignment = size;
            }
            return access;
        }
        let count = (size / self.granule) as u32;
        let piece = if ty.scalar().size() == self.granule {
            ty.scalar().clone()
        } else {
            Type::Int(8 * self.granule as u32)
        };
        let stored = operands
            .get(1)
            .map(|&it| function.cast(Cast::Bits, it, Type::vector(count, piece.clone())));
        let pieces = Vec::from_iter((0..count).map(|index| {
            let address = function.offset_by(address, u64::from(index * self.width) * self.granule);
            match stored.map(|whole| function.element(whole, index)) {
                Some(value) => function.store(address, value, self.granule),
                None => function.load(piece.clone(), address, self.granule),
            }
        }));
        stored.unwrap_or_else(|| {
            let whole = function.build(&pieces);
            function.cast(Cast::Bits, whole, ty)
        })
    }
}
