//! Branches, calls and returns.

use super::{Builder, Statement, Symbol};
use crate::error::Parsed;
use crate::parse::operand::Operand;
use crate::program::{Call, Instruction, Place, ZERO};
use crate::types::Type;

pub fn branch<'a>(
    builder: &mut Builder<'a>,
    s: &mut Statement<'a>,
    guard: Option<(&'a str, bool)>,
) -> Parsed<()> {
    s.flag("uni");
    let [Operand::Name(label)] = s.operands[..] else { return Err(s.operand_error()) };
    let (predicate, taken_when) = match guard {
        Some((name, taken_when)) => (builder.register(name)?, taken_when),
        None => (ZERO, false),
    };
    builder.emit_jump(Instruction::Branch { predicate, when: taken_when, target: 0 }, vec![label]);
    Ok(())
}

pub fn switch<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.flag("uni");
    s.required_choice(&[("idx", ())])?;
    let [index, Operand::Name(table)] = s.exact_operands()? else { return Err(s.operand_error()) };
    let (index, labels) = (builder.source(index, Type::U32)?, builder.branch_table(table)?);
    builder.emit_jump(Instruction::Switch { index, targets: Box::default() }, labels);
    Ok(())
}

pub fn call<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.flag("uni");
    let (results, rest) = match &s.operands[..] {
        [Operand::List(results), rest @ ..] => (&results[..], rest),
        rest => (&[][..], rest),
    };
    let (callee, arguments) = match rest {
        [Operand::Name(callee), Operand::List(arguments), ..] => (*callee, &arguments[..]),
        [Operand::Name(callee), ..] => (*callee, &[][..]),
        _ => return Err(s.operand_error()),
    };
    if results.iter().any(|result| !matches!(result, Operand::Name(_))) {
        return Err(s.operand_error());
    }
    builder.function.calls_indirectly |= !matches!(builder.lookup(callee)?, Symbol::Function(_));
    let target = builder.source(&Operand::Name(callee), Type::U64)?;
    let mut places = |operands: &[Operand<'a>]| -> Parsed<Vec<Place>> {
        operands.iter().map(|operand| place(builder, operand)).collect()
    };
    let call = Call { target, arguments: places(arguments)?, results: places(results)? };
    builder.emit(Instruction::Call(Box::new(call)));
    Ok(())
}

fn place<'a>(builder: &mut Builder<'a>, operand: &Operand<'a>) -> Parsed<Place> {
    match *operand {
        Operand::Name(name) => match builder.lookup(name)? {
            Symbol::Local { offset, size, .. } => Ok(Place::Local { offset, size }),
            _ => builder.register(name).map(Place::Register),
        },
        _ => builder.source(operand, Type::U64).map(Place::Register),
    }
}

pub fn stop<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.flag("uni");
    s.exact_operands::<0>()?;
    builder.emit(match s.opcode {
        "ret" => Instruction::Return,
        "exit" => Instruction::Exit,
        _ => Instruction::Trap,
    });
    Ok(())
}
