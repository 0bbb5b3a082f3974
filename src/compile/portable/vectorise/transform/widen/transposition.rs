//! Converts between a widened vector, which has each lane's components together, and one vector for
//! each component.

use super::Widener;
use crate::compile::portable::ssa::{Binary, Cast, Type, Value};

impl Widener<'_> {
    /// How many components of a widened vector fit in one word, and that word's bits, if they are
    /// narrower than 32 bits. Shifts within words are faster than shuffles of bytes.
    fn packing(element: &Type, length: u32) -> Option<(u32, u32)> {
        let bits = (element.bits() * length).min(32);
        let is_packed = matches!(element.bits(), 8 | 16) && length.is_power_of_two() && length > 1;
        is_packed.then_some((bits / element.bits().max(1), bits))
    }

    /// Whether the components come in groups of four that fill 128 bits. Moving those groups whole,
    /// and then shuffling within each, is much faster than what LLVM makes of one general shuffle.
    fn has_quads(&self, element: &Type, length: u32) -> bool {
        let is_whole = length.is_multiple_of(4) && self.width.is_multiple_of(4);
        element.bits() == 32 && is_whole && self.machine.integer_unit.is_none()
    }

    /// Takes each four elements of the `rows` as a matrix, and returns one row of the transposes.
    fn transposed(&mut self, rows: [Value; 4], row: u32) -> Value {
        let width = self.width;
        let [a, b] = [(rows[0], rows[1]), (rows[2], rows[3])].map(|(first, second)| {
            self.out.shuffle((first, Some(second)), width, |at| {
                Some(at % 2 * width + at / 4 * 4 + row / 2 * 2 + at % 4 / 2)
            })
        });
        self.out.shuffle((a, Some(b)), width, |at| {
            Some(at % 4 / 2 * width + at / 4 * 4 + row % 2 * 2 + at % 2)
        })
    }

    /// The component `index` of each lane of a widened vector.
    pub fn component(&mut self, whole: Value, index: u32) -> Value {
        let ty = self.out.ty(whole);
        let (element, length) = (ty.scalar(), ty.length() / self.width);
        if self.has_quads(element, length) {
            let start = index / 4 * 4;
            let rows = [0, 1, 2, 3].map(|row| {
                self.out.shuffle((whole, None), self.width, |at| {
                    Some((at / 4 * 4 + row) * length + start + at % 4)
                })
            });
            return self.transposed(rows, index % 4);
        }
        let Some((each, bits)) = Self::packing(element, length) else {
            return self.out.shuffle((whole, None), self.width, |lane| Some(lane * length + index));
        };
        // One poison component would make its whole word poison.
        let whole = self.out.freeze(whole);
        let words =
            self.out.cast(Cast::Bits, whole, Type::vector(ty.length() / each, Type::Int(bits)));
        let word = self.component(words, index / each);
        let shifted = self.out.binary_with(Binary::LShr, word, index % each * element.bits());
        let narrow = self.out.resize(shifted, element.bits(), false);
        self.out.cast(Cast::Bits, narrow, element.widened(self.width))
    }

    /// The widened vector whose components are the given vectors.
    pub fn interleave(&mut self, components: &[Value]) -> Value {
        let (element, length, width) =
            (self.out[components[0]].ty.scalar().clone(), components.len() as u32, self.width);
        if components.iter().all(|&component| component == components[0]) {
            return self.for_each_element(components[0], length * width);
        }
        if self.has_quads(&element, length) {
            let quads = components.as_chunks().0.iter();
            let rows = Vec::from_iter(
                quads.flat_map(|&quad| [0, 1, 2, 3].map(|row| self.transposed(quad, row))),
            );
            let whole = self.concatenate(&rows);
            return self.out.shuffle((whole, None), length * width, |at| {
                let (lane, component) = (at / length, at % length);
                Some((component / 4 * 4 + lane % 4) * width + lane / 4 * 4 + component % 4)
            });
        }
        let Some((each, bits)) = Self::packing(&element, length) else {
            let whole = self.concatenate(components);
            return self.out.shuffle((whole, None), length * width, |at| {
                Some(at % length * width + at / length)
            });
        };
        let mut words = Vec::new();
        for packed in components.chunks(each as usize) {
            let mut word = self.out.int(&Type::Int(bits).widened(width), 0);
            for (&component, position) in packed.iter().zip(0..) {
                let component = self.out.freeze(component);
                let narrow =
                    self.out.cast(Cast::Bits, component, Type::Int(element.bits()).widened(width));
                let extended = self.out.resize(narrow, bits, false);
                let shifted =
                    self.out.binary_with(Binary::Shl, extended, position * element.bits());
                word = self.out.binary(Binary::Or, word, shifted);
            }
            words.push(word);
        }
        let whole = self.interleave(&words);
        self.out.cast(Cast::Bits, whole, Type::vector(length * width, element))
    }

    /// Joins vectors of one type, end to end.
    pub fn concatenate(&mut self, vectors: &[Value]) -> Value {
        if let [only] = vectors {
            return *only;
        }
        let (first, second) = vectors.split_at(vectors.len().next_power_of_two() / 2);
        let [first, second] = [first, second].map(|half| self.concatenate(half));
        let [long, short] = [first, second].map(|half| self.out[half].ty.length());
        let second =
            self.out.shuffle((second, None), long, |index| (index < short).then_some(index));
        self.out.shuffle((first, Some(second)), long + short, Some)
    }
}
