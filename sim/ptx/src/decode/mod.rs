//! Turns statements into instructions. Each file has both the syntax and the semantics of one
//! family of instructions.

mod bits;
mod builder;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod operands;
mod statement;
mod synchronise;

pub use builder::{Builder, Symbol};
pub use statement::Statement;

use crate::error::Parsed;
use crate::program::Instruction;
use crate::types::Type;

pub type Decoder = for<'a> fn(&mut Builder<'a>, &mut Statement<'a>) -> Parsed<()>;

/// The decoder of an instruction's family. An opcode that is not listed here is an error.
pub fn decoder(opcode: &str, modifiers: &[&str]) -> Parsed<Decoder> {
    let is_float = modifiers.iter().filter_map(|word| Type::named(word)).any(Type::is_float);
    Ok(match opcode {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if is_float => {
            float::rounded
        }
        "abs" | "neg" | "min" | "max" | "copysign" | "testp" if is_float => float::exact,
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" if is_float => float::approximate,
        "add" | "sub" | "mad" if modifiers.contains(&"cc") => integer::with_carry,
        "addc" | "subc" | "madc" => integer::with_carry,
        "mul" | "mad" | "mul24" | "mad24" => integer::multiply,
        "add" | "sub" | "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" => integer::plain,
        "dp4a" | "dp2a" => integer::dot,
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shl" | "shr" | "shf" | "popc" | "clz"
        | "bfind" | "brev" | "bfe" | "bfi" | "bmsk" | "szext" | "prmt" => bits::decode,
        "set" | "setp" => compare::set,
        "selp" | "slct" => compare::select,
        "cvt" => convert::decode,
        "mov" => memory::mov,
        "ld" | "ldu" | "st" => memory::transfer,
        "atom" | "red" => memory::atomic,
        "cvta" => memory::cvta,
        "isspacep" => memory::isspacep,
        "membar" | "fence" => synchronise::fence,
        "bar" | "barrier" if !modifiers.contains(&"warp") => synchronise::barrier,
        "bar" | "shfl" | "vote" | "match" | "redux" | "activemask" => synchronise::collective,
        "mma" => matrix::multiply,
        "bra" => |builder, s| control::branch(builder, s, None),
        "brx" => control::switch,
        "call" => control::call,
        "ret" | "exit" | "trap" | "brkpt" => control::stop,
        "prefetch" | "prefetchu" | "nanosleep" => |_, s| {
            s.ignore(|_| true);
            Ok(())
        },
        _ => {
            let rest: String = modifiers.iter().map(|word| format!(".{word}")).collect();
            return Err(format!("Instruction '{opcode}{rest}' is not supported"));
        }
    })
}

/// Emits one statement. A guard is a predicate, and the value at which the statement runs.
pub fn decode<'a>(
    decoder: Decoder,
    builder: &mut Builder<'a>,
    guard: Option<(&'a str, bool)>,
    mut statement: Statement<'a>,
) -> Parsed<()> {
    builder.release_temporaries();
    match guard {
        None => decoder(builder, &mut statement)?,
        Some(_) if statement.opcode == "bra" => control::branch(builder, &mut statement, guard)?,
        Some((name, when)) => {
            let (predicate, skip) = (builder.register(name)?, builder.function.code.len());
            let branch = |target| Instruction::Branch { predicate, when: !when, target };
            builder.emit(branch(0));
            decoder(builder, &mut statement)?;
            builder.function.code[skip] = branch(builder.function.code.len() as u32);
        }
    }
    statement.finish()
}
