//! Rewrites a pointer or an index that starts at a different place in each lane, and advances by a
//! uniform step, as its start plus a uniform distance.
//!
//! The loop then advances one scalar instead of a vector of 64-bit values.

use std::collections::HashMap;

use crate::compile::portable::ssa::{Binary, Function, Op, Type};
use crate::compile::portable::vectorise::analysis::{Divergence, Shape};

pub fn separate(function: &mut Function, divergence: &Divergence) {
    let mut distances = HashMap::new();
    for &header in divergence.cfg.order.iter().filter(|&&block| divergence.loops.is_header(block)) {
        let predecessors = &divergence.cfg.predecessors[header.0];
        let (before, latch) = (predecessors[0], predecessors[1]);
        for phi in function.phis(header).to_vec() {
            let (Some(start), Some(next)) =
                (function[phi].incoming(before), function[phi].incoming(latch))
            else {
                continue;
            };
            let (step, scale) = match (&function[next].op, &function[next].operands[..]) {
                (&Op::Offset(scale), &[base, step]) if base == phi => (step, scale),
                (Op::Binary(Binary::Add), &[a, b]) if a == phi || b == phi => {
                    (if a == phi { b } else { a }, 1)
                }
                _ => continue,
            };
            let is_scalar_already = match divergence.shape(phi) {
                Shape::Linear(linear) => !linear.is_tested,
                shape => shape == Shape::Uniform,
            };
            let (ty, is_uniform) =
                (function.ty(step), divergence.shape_in(step, latch) == Shape::Uniform);
            if is_scalar_already
                || !is_uniform
                || ty != Type::Int(function.pointer.bits())
                || function[phi].ty.is_vector()
            {
                continue;
            }
            function.cursor = header;
            let zero = function.int(&ty, 0);
            let distance = function.phi(ty, &[(zero, before)]);
            let further = function
                .before_terminator(latch, |function| function.binary(Binary::Add, distance, step));
            function.add_incoming(distance, further);
            distances.insert(phi, (start, distance, scale));
        }
    }
    // Each old phi is replaced after the last phi of its block.
    let mut replacements = HashMap::new();
    let mut passed = Vec::new();
    function.rewrite(|function, value| {
        if function[value].op == Op::Phi {
            passed.extend(distances.get(&value).map(|&found| (value, found)));
            return None;
        }
        for (phi, (start, distance, scale)) in passed.drain(..) {
            let sum = match function[phi].ty {
                Type::Pointer(_) => function.offset(start, distance, scale),
                _ => function.binary(Binary::Add, start, distance),
            };
            replacements.insert(phi, sum);
        }
        None
    });
    function.substitute(&replacements);
}
