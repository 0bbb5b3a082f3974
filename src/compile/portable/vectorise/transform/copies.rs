//! Turns `memcpy` and `memset` into loads and stores, which the later passes can vectorise.
//!
//! clang makes these calls from struct assignments, array initialisers and simple loops. A long
//! copy stays a call, made once for each lane, unless it involves a private array.

use crate::compile::passes::text::stated_alignment;
use crate::compile::portable::ssa::{Binary, Flags, Function, I8, I32, Op, Type, Value};

/// The longest copy, in bytes, that is written without a loop.
const MAX_UNROLLED: u64 = 128;

pub fn expand(function: &mut Function, is_private: impl Fn(Value) -> bool) {
    function.rewrite(|function, value| {
        let (call, Op::Call(callee)) = (&function[value], &function[value].op) else { return None };
        let name = call.intrinsic()?.split('.').next().filter(|name| name.starts_with("mem"))?;
        let &[to, from, length, is_volatile] = &call.operands[..] else { return None };
        let (fills, may_overlap) = (name == "memset", name == "memmove");
        let attributes = callee.attributes.iter().take(if fills { 1 } else { 2 });
        let alignment = attributes.map(|text| stated_alignment(text).unwrap_or(1)).min()?;
        let copy = Copy { to, from, fills, alignment };
        match function.as_int(length).and_then(|length| u64::try_from(length).ok()) {
            _ if function.as_int(is_volatile) != Some(0) => return None,
            Some(length @ ..=MAX_UNROLLED) => copy.unrolled(function, length),
            _ if !may_overlap
                && [to, from].into_iter().any(|it| is_private(function.offsets(it).0)) =>
            {
                copy.in_loop(function, length)
            }
            _ => return None,
        }
        Some(to)
    });
}

struct Copy {
    to: Value,
    /// The source's address, or the byte to fill with.
    from: Value,
    fills: bool,
    alignment: u64,
}

impl Copy {
    fn read(&self, function: &mut Function, ty: &Type, offset: Value, alignment: u64) -> Value {
        if !self.fills {
            let address = function.offset(self.from, offset, 1);
            return function.load(ty.clone(), address, alignment);
        }
        let byte = function.resize(self.from, ty.scalar().bits(), false);
        let element = function.binary_with(Binary::Mul, byte, 0x0101_0101);
        if ty.is_vector() { function.build(&vec![element; ty.length() as usize]) } else { element }
    }

    fn unrolled(&self, function: &mut Function, length: u64) {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for ty in [Type::vector(4, I32), Type::vector(2, I32), I32, Type::Int(16), I8] {
            while length - done >= ty.size() {
                let offset = function.int(&Type::Int(function.pointer.bits()), done);
                let alignment = self.alignment.min(ty.size());
                pieces.push((offset, self.read(function, &ty, offset, alignment), alignment));
                done += ty.size();
            }
        }
        // All loads come first, because the two ranges may overlap.
        for (offset, value, alignment) in pieces {
            let address = function.offset(self.to, offset, 1);
            function.store(address, value, alignment);
        }
    }

    fn in_loop(&self, function: &mut Function, length: Value) {
        let low_zeros = match (&function[length].op, function[length].operands.get(1)) {
            (Op::Binary(Binary::Shl), Some(&count)) => function.as_int(count).unwrap_or(0) as u32,
            _ => function.as_int(length).map_or(0, i128::trailing_zeros),
        };
        let ty = if low_zeros >= 2 && self.alignment >= 4 { I32 } else { I8 };
        let length = function.resize(length, function.pointer.bits(), false);
        let (zero, [start, end]) =
            (function.int(&function.ty(length), 0), [(); 2].map(|()| function.new_block()));
        let has_bytes = function.compare("ne", length, zero);
        function.branch(has_bytes, [start, end], Flags::NONE);
        function.cursor = start;
        let (header, offset) = function.start_loop(&[zero]);
        let value = self.read(function, &ty, offset[0], ty.size());
        let address = function.offset(self.to, offset[0], 1);
        function.store(address, value, ty.size());
        let next = function.binary_with(Binary::Add, offset[0], ty.size());
        let repeats = function.compare("ult", next, length);
        function.end_loop(header, &[next], repeats, Flags::NONE);
        function.jump(end);
        function.cursor = end;
    }
}
