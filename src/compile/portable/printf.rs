//! Replaces each call of `printf`, because OpenCL C cannot define a variadic function.
//!
//! Each list of argument types gets a function that packs the arguments, and passes them to
//! `__printf_append` in `builtins/printf.cl`. An argument is stored as the bytes that clang passes.
//! The target's ABI may have changed its type, as from `float2` to `double`, but never its bytes.

use std::collections::HashMap;

use super::types;
use crate::compile::passes::text::{parenthesised, split, unexpected};
use crate::error::Result;

const CALLEE: &str = " @printf(";
const APPEND: &str = " @__printf_append(";
/// An attribute group, numbered far above clang's own.
const OUT_OF_LINE: &str = "#90000000";
/// The bit of an argument's tag that marks a pointer to the format's address space.
const IS_STRING: u32 = 1 << 31;

/// How one argument reaches the packing function.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Argument {
    type_name: String,
    /// If the argument points to the value, the value's type.
    pointee: Option<String>,
}

/// Returns `ir` with no call of `printf`, unless the built-in function is still missing from it.
pub fn lower(ir: String) -> Result<String> {
    let find = |start, name| ir.lines().find(|it| it.starts_with(start) && it.contains(name));
    let (Some(_), Some(append)) = (find("declare ", CALLEE), find("define ", APPEND)) else {
        return Ok(ir);
    };
    let parameters = arguments_after(append, APPEND)?.into_iter().map(type_of);
    let [_, constant, private, _] = &parameters.collect::<Result<Vec<_>>>()?[..] else {
        return Err(unexpected(append));
    };
    let is_arm = ["aarch64", "arm64"].iter().any(|it| ir.contains(&format!("triple = \"{it}")));
    let (mut text, mut signatures, mut variables) = (String::new(), Vec::new(), HashMap::new());
    for (number, line) in ir.lines().enumerate() {
        if let Some((name, rest)) = line.trim_start().split_once(" = alloca ").filter(|_| is_arm) {
            variables.insert(name, types::first(rest)?);
        } else if line.starts_with("define ") {
            variables.clear();
        }
        if !line.contains(CALLEE) || !line.starts_with("  ") {
            if !(line.starts_with("declare ") && line.contains(CALLEE)) {
                text.extend([line, "\n"]);
            }
            continue;
        }
        let (result, _) = line.split_once(" = ").ok_or_else(|| unexpected(line))?;
        let (mut signature, mut passed) = (Vec::new(), String::new());
        let arguments = arguments_after(line, CALLEE)?;
        let format = arguments.first().filter(|_| is_arm).and_then(|it| literal(&ir, it));
        let letters = conversion_letters(format.unwrap_or_default());
        for (position, given) in arguments.into_iter().enumerate() {
            let (type_name, value) = (type_of(given)?, given.rsplit(' ').next().unwrap_or(given));
            // AArch64 passes a vector of over 16 bytes as a plain pointer to a copy. Only the format
            // tells that from the address of a variable.
            let is_address = position.checked_sub(1).and_then(|it| letters.get(it)) == Some(&'p');
            let copy = variables.get(value).copied();
            let copy = copy.filter(|it| !is_address && vector_bits(it) > Some(128));
            let pointee = types::attribute(given, "byval").or(copy).map(String::from);
            match pointee {
                Some(_) => passed += &format!(", {type_name} {value}"),
                None => passed += &format!(", {given}"),
            }
            signature.push(Argument { type_name, pointee });
        }
        let index = signatures.iter().position(|known| *known == signature).unwrap_or_else(|| {
            signatures.push(signature);
            signatures.len() - 1
        });
        text += &format!(
            "  %print.{number} = call i64 @__tgrt_print_buffer()\n\
             {result} = call i32 @__printf.{index}(i64 %print.{number}{passed})\n"
        );
    }
    for (index, signature) in signatures.iter().enumerate() {
        text += &packing_function(index, signature, constant, private);
    }
    Ok(format!(
        "{text}declare i64 @__tgrt_print_buffer() nounwind readnone willreturn\n\
         attributes {OUT_OF_LINE} = {{ noinline nounwind }}\n"
    ))
}

/// If `argument` is a string constant of `ir`, returns its text, in which escapes remain.
fn literal<'a>(ir: &'a str, argument: &str) -> Option<&'a str> {
    let symbol = argument.rsplit(' ').next().filter(|it| it.starts_with('@'))?;
    let definition = ir.lines().find_map(|line| line.strip_prefix(symbol)?.strip_prefix(" = "))?;
    definition.split_once(" c\"")?.1.split('"').next()
}

/// The letter of the conversion that takes each argument.
fn conversion_letters(format: &str) -> Vec<char> {
    let (mut letters, mut rest) = (Vec::new(), format.chars());
    while rest.any(|it| it == '%') {
        let letter = rest.find(|&it| !"0123456789-+ #.vhlz".contains(it));
        letters.extend(letter.filter(|&it| it != '%'));
    }
    letters
}

/// The bits in all the lanes of `type_name`, if that is a vector.
fn vector_bits(type_name: &str) -> Option<u32> {
    let (lanes, element) = type_name.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?;
    let bits = match element {
        "half" => 16,
        "float" => 32,
        "double" => 64,
        _ => element.strip_prefix('i')?.parse().ok()?,
    };
    lanes.parse::<u32>().ok()?.checked_mul(bits)
}

/// The list in the parentheses that `name` opens.
fn arguments_after<'a>(line: &'a str, name: &str) -> Result<Vec<&'a str>> {
    let list = line.find(name).and_then(|at| parenthesised(&line[at..]));
    Ok(split(list.ok_or_else(|| unexpected(line))?.1, ','))
}

/// The type of an argument or a parameter, with its address space.
fn type_of(text: &str) -> Result<String> {
    Ok(match split(text, ' ')[..] {
        ["ptr", space, ..] if space.starts_with("addrspace(") => format!("ptr {space}"),
        [first, ..] => first.into(),
        [] => return Err(unexpected(text)),
    })
}

/// `signature` starts with the format. `constant` and `private` are those spaces' pointer types.
fn packing_function(index: usize, signature: &[Argument], constant: &str, private: &str) -> String {
    let size_of =
        |name: &str| format!("ptrtoint (ptr getelementptr ({name}, ptr null, i32 1) to i32)");
    let (mut parameters, mut fields, mut body) = (String::new(), Vec::new(), String::new());
    for (n, Argument { type_name, pointee }) in signature.iter().enumerate() {
        // `numbering` expects parameters to be numbered. The buffer is `%0`, and the format `%1`.
        let given = format!("{type_name} %{}", n + 1);
        parameters += &format!(", {given}");
        let (stored, conversion, flag) = match pointee {
            _ if n == 0 => continue,
            Some(pointee) => (&**pointee, format!("load {pointee}, {given}, align 1"), 0),
            None if type_name.starts_with("ptr") => {
                let flag = if type_name == constant { IS_STRING } else { 0 };
                ("i64", format!("ptrtoint {given} to i64"), flag)
            }
            None => (&**type_name, format!("freeze {given}"), 0),
        };
        body += &format!(
            "  %value{n} = {conversion}\n  %tag{n} = or i32 {}, {flag}\n",
            size_of(stored)
        );
        fields.extend([("i32", format!("%tag{n}")), (stored, format!("%value{n}"))]);
    }
    let block = format!("<{{ {} }}>", Vec::from_iter(fields.iter().map(|it| it.0)).join(", "));
    for (n, (type_name, value)) in fields.iter().enumerate() {
        body += &format!(
            "  %at{n} = getelementptr {block}, {private} %block, i32 0, i32 {n}\n  \
             store {type_name} {value}, {private} %at{n}, align 1\n"
        );
    }
    let (space, size) = (private.replace("ptr ", ", ").replace("ptr", ""), size_of(&block));
    format!(
        "define internal i32 @__printf.{index}(i64 %0{parameters}) {OUT_OF_LINE} {{\n  \
         %block = alloca {block}, align 8{space}\n{body}  \
         %status = call i32{APPEND}i64 %0, {constant} %1, {private} %block, i32 {size})\n  \
         ret i32 %status\n}}\n"
    )
}
