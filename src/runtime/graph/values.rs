//! A graph's values: its parameters, and the expressions and addresses derived from them. Each
//! value has an index, and may have bounds that every replay is checked against.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::Op;
use super::role::{BufferRole, Role, Width};
use crate::error::{Error, Result, bail, error};
use crate::runtime::image::image_words;
use crate::runtime::recording::{self, FIRST_DERIVED};
use crate::runtime::slot::Slot;
use crate::runtime::{Arg, Arguments, arguments};

const MAX_PARAMETERS: u32 = 1 << 16;
const MAX_DERIVED: usize = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Constant(i64),
    Value(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Derived {
    Expression(Op, Operand, Operand),
    /// The word that a kernel takes for a buffer parameter, from `offset` bytes in.
    Address {
        parameter: u32,
        offset: usize,
        slot: Slot,
        may_write: bool,
    },
    /// Word `part` of those that a kernel takes for a buffer parameter that is an image.
    Image {
        parameter: u32,
        offset: usize,
        slot: Slot,
        may_write: bool,
        part: u8,
    },
}

/// A range that a value must be in. `reason` names the use that requires it, for errors.
struct Bound {
    index: u32,
    range: RangeInclusive<i64>,
    reason: String,
}

/// What one use requires of the value with this index.
pub enum Constraint {
    Role(u32, Role),
    Within(u32, RangeInclusive<i64>, String),
}

#[derive(Default)]
pub struct Values {
    roles: Vec<Role>,
    derived: Vec<Derived>,
    indices: HashMap<Derived, u32>,
    bounds: Vec<Bound>,
    /// For each value that has bounds, the intersection of those bounds.
    allowed: HashMap<u32, RangeInclusive<i64>>,
    transfer_parameters: usize,
}

pub fn is_expression(index: u32) -> bool {
    index >= FIRST_DERIVED
}

fn name(index: u32) -> String {
    if index < FIRST_DERIVED { format!("parameter {index}") } else { format!("expression {index}") }
}

impl Values {
    /// The position of value `index` in the output of [`evaluate`](Self::evaluate).
    #[inline]
    fn position(&self, index: u32) -> usize {
        recording::position(index, self.parameters())
    }

    pub fn parameters(&self) -> usize {
        self.roles.len()
    }

    /// One more than the index of the last parameter that a transfer uses, or 0.
    pub fn transfer_parameters(&self) -> usize {
        self.transfer_parameters
    }

    fn role(&self, index: u32) -> Result<Role> {
        match index
            .checked_sub(FIRST_DERIVED)
            .and_then(|derived| self.derived.get(derived as usize))
        {
            Some(Derived::Expression(..)) => Ok(Role::Integer(Width::Mixed)),
            _ if index < MAX_PARAMETERS => {
                Ok(self.roles.get(index as usize).copied().unwrap_or_default())
            }
            _ => bail!(
                InvalidArgument,
                "{index} is neither a parameter (below {MAX_PARAMETERS}) nor an expression of this recorder"
            ),
        }
    }

    /// Adds all of `constraints`, or none of them if there is a conflict.
    pub fn constrain(&mut self, constraints: Vec<Constraint>) -> Result<()> {
        let mut roles = HashMap::new();
        for constraint in &constraints {
            let (index, wanted) = match *constraint {
                Constraint::Role(index, role) => (index, role),
                Constraint::Within(index, ..) => (index, Role::Integer(Width::Unstated)),
            };
            let present = roles.get(&index).copied().map_or_else(|| self.role(index), Ok)?;
            let conflict = || {
                error!(
                    InvalidArgument,
                    "{} is {} in this graph, and cannot also be {}",
                    name(index),
                    present.describe(),
                    wanted.describe()
                )
            };
            roles.insert(index, present.merged(wanted).ok_or_else(conflict)?);
        }
        for (index, role) in roles.into_iter().filter(|&(index, _)| index < FIRST_DERIVED) {
            let count = index as usize + 1;
            self.roles.resize(self.roles.len().max(count), Role::Unused);
            self.roles[index as usize] = role;
            if matches!(role, Role::Buffer(BufferRole { transferred: true, .. })) {
                self.transfer_parameters = self.transfer_parameters.max(count);
            }
        }
        for constraint in constraints {
            if let Constraint::Within(index, range, reason) = constraint {
                self.bound(index, range, reason);
            }
        }
        Ok(())
    }

    /// Keeps a bound only if it narrows the value, so that a thousand uses make one check.
    fn bound(&mut self, index: u32, range: RangeInclusive<i64>, reason: String) {
        let allowed = self.allowed.entry(index).or_insert(i64::MIN..=i64::MAX);
        if range.start() > allowed.start() || range.end() < allowed.end() {
            *allowed = *range.start().max(allowed.start())..=*range.end().min(allowed.end());
            self.bounds.push(Bound { index, range, reason });
        }
    }

    pub fn expression(&mut self, op: Op, a: Operand, b: Operand) -> Result<u32> {
        // A right operand that can never work is refused now, not at every replay.
        match (a, b) {
            (Operand::Constant(a), Operand::Constant(b)) => drop(op.apply(a, b)?),
            (_, Operand::Constant(b)) if op != Op::Subtract => drop(op.apply(0, b)?),
            _ => {}
        }
        let constraint = |operand| match operand {
            Operand::Value(index) => Some(Constraint::Role(index, Role::Integer(Width::Unstated))),
            Operand::Constant(_) => None,
        };
        if self.derived.len() >= MAX_DERIVED {
            bail!(InvalidArgument, "the graph has reached the limit of {MAX_DERIVED} expressions");
        }
        self.constrain([a, b].into_iter().filter_map(constraint).collect())?;
        Ok(self.derive(Derived::Expression(op, a, b)))
    }

    /// The index of a derived value, which is computed once however often it is used.
    pub fn derive(&mut self, derived: Derived) -> u32 {
        *self.indices.entry(derived).or_insert_with(|| {
            self.derived.push(derived);
            FIRST_DERIVED + self.derived.len() as u32 - 1
        })
    }

    /// Checks the parameters of a replay on `device`, and computes every value.
    pub fn evaluate(
        &self,
        parameters: &(impl Arguments + ?Sized),
        device: u64,
        values: &mut Vec<u64>,
    ) -> Result<()> {
        if parameters.count() != self.roles.len() {
            bail!(
                InvalidArgument,
                "it takes {} parameters, but the count is {}",
                self.roles.len(),
                parameters.count()
            );
        }
        let name_in = |index: u32| {
            move |error: Error| Error::new(error.kind(), format_args!("{} {error}", name(index)))
        };
        values.clear();
        for (role, index) in self.roles.iter().zip(0..) {
            let given =
                parameters.get(index as usize).map_err(|error| error.context(name(index)))?;
            values.push(role.value(given).map_err(name_in(index))?);
        }
        // Check the parameters first, since their errors are clearer than an expression's.
        self.check_bounds(values, |index| index < FIRST_DERIVED)?;
        for derived in &self.derived {
            let operand = |operand| match operand {
                Operand::Constant(value) => value,
                Operand::Value(index) => values[self.position(index)] as i64,
            };
            values.push(match *derived {
                Derived::Expression(op, a, b) => op.apply(operand(a), operand(b))? as u64,
                Derived::Address { parameter, offset, slot, may_write } => {
                    match parameters.get(parameter as usize)? {
                        Arg::Buffer(buffer, base) => {
                            slot.check_dtype(parameters.dtype(parameter as usize))
                                .map_err(name_in(parameter))?;
                            arguments::buffer_word(buffer, base + offset, device, slot, || {
                                may_write
                            })
                            .map_err(name_in(parameter))?
                        }
                        _ => 0,
                    }
                }
                Derived::Image { parameter, offset, slot, may_write, part } => {
                    let words = match parameters.get(parameter as usize)? {
                        Arg::Buffer(image, base) => {
                            image_words(image, base + offset, device, slot, may_write)
                        }
                        other => Err(slot.mismatch(&other.describe())),
                    };
                    words.map_err(name_in(parameter))?[usize::from(part)]
                }
            });
        }
        self.check_bounds(values, |index| index >= FIRST_DERIVED)
    }

    fn check_bounds(&self, values: &[u64], chosen: impl Fn(u32) -> bool) -> Result<()> {
        for Bound { index, range, reason } in self.bounds.iter().filter(|bound| chosen(bound.index))
        {
            let value = values[self.position(*index)] as i64;
            if !range.contains(&value) {
                bail!(
                    InvalidArgument,
                    "{} is {value}, outside the range {} to {} of {reason}",
                    name(*index),
                    range.start(),
                    range.end()
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_takes_ten_million_expressions_and_no_more() {
        let operands = |number| (Operand::Value(0), Operand::Constant(number));
        // Recording this many would take a gigabyte, and a good part of a minute.
        let filler = Derived::Expression(Op::Min, operands(0).0, operands(0).1);
        let mut values = Values { derived: vec![filler; 9_999_999], ..Values::default() };
        let mut add = |(a, b)| values.expression(Op::Add, a, b);
        add(operands(1)).unwrap();
        let error = add(operands(2)).unwrap_err();
        assert!(error.to_string().contains("limit of 10000000 expressions"), "{error}");
    }
}
