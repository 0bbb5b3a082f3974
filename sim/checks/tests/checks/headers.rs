//! Turns the drivers' Rust declarations into C++ assertions against the vendors' headers.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use crate::drivers::*;

/// The only export that no vendor declares.
const COUNTER: &str = "tgrt_sim_calls";

/// Translates a Rust type to C++. A vendor's type name is kept, so it refers to the real header's
/// type.
fn c_type(rust: &str) -> String {
    let inside = |open, close| rust.strip_prefix(open).and_then(|it: &str| it.strip_suffix(close));
    if let Some(target) = inside("*mut ", "").or(inside("Out<", ">")) {
        format!("{}*", c_type(target))
    } else if let Some(target) = inside("*const ", "") {
        format!("{} const*", c_type(target))
    } else if let Some((element, count)) = inside("[", "]").and_then(|it| it.split_once("; ")) {
        format!("Array<{}, {count}>", c_type(element))
    } else {
        rust.into()
    }
}

/// The names and types in `a: A, pub b: B`.
fn members(list: &str) -> impl Iterator<Item = (&str, String)> {
    let pairs = list.split(',').filter_map(|member| member.trim().split_once(": "));
    pairs.map(|(name, rust)| {
        (name.trim_start_matches("pub ").trim_start_matches("r#"), c_type(rust))
    })
}

/// The text between each `start` and the next `end`.
fn items<'a>(text: &'a str, start: &'a str, end: &'a str) -> Vec<&'a str> {
    let rests = text.match_indices(start).map(|(at, _)| &text[at + start.len()..]);
    let found: Vec<_> = rests.map(|rest| rest.split_once(end).unwrap().0).collect();
    assert!(!found.is_empty(), "no item starts with {start:?}");
    found
}

/// Writes assertions for the type aliases, constants and structs that `text` declares.
fn check_types(text: &str, out: &mut String) -> std::fmt::Result {
    for item in items(text, "\npub type ", ";\n") {
        let (name, rust) = item.split_once(" = ").unwrap();
        writeln!(out, "static_assert(alike<{name}, {}>);", c_type(rust))?;
    }
    for item in items(text, "\npub const ", ";") {
        let (name, value) = item.split_once(": c_uint = ").unwrap();
        writeln!(out, "static_assert({name} == {});", value.replace('_', ""))?;
    }
    for item in items(text, "\npub struct ", "}") {
        let (name, fields) = item.split_once(" {").unwrap();
        let body: String = members(fields).map(|(field, c)| format!("{c} {field}; ")).collect();
        writeln!(out, "struct our_{name} {{ {body}}};\n#ifndef LACKS_{name}")?;
        writeln!(out, "static_assert(alike<{name}, our_{name}>);")?;
        for (field, c) in members(fields).filter(|(field, _)| !field.starts_with('_')) {
            writeln!(
                out,
                "static_assert(offsetof({name}, {field}) == offsetof(our_{name}, {field}));"
            )?;
            writeln!(out, "static_assert(alike<decltype({name}::{field}), {c}>);")?;
        }
        writeln!(out, "#endif")?;
    }
    Ok(())
}

/// The exported functions in the sources of `folder`, each as the text between `start` and its body.
fn exports(folder: &str, start: &str) -> Vec<String> {
    let files = sources(&format!("{folder}/src"), "rs");
    let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    items(&text, start, " {").into_iter().map(String::from).collect()
}

/// Writes a signature check for each of the driver's exports, and returns their names.
fn check_functions(driver: &Driver, column: usize, out: &mut String) -> BTreeSet<String> {
    let shared = exports("exports", "\n    fn ").into_iter().map(|item| {
        let (names, params) = item.split_once('(').unwrap();
        format!("{}({params} -> Status", names.split(" | ").nth(column).unwrap())
    });
    let mut names = BTreeSet::new();
    for item in shared.chain(exports(driver.name, "\nunsafe extern \"C\" fn ")) {
        let (name, rest) = item.split_once('(').unwrap();
        let (params, result) = rest.split_once(") -> ").unwrap();
        let params: Vec<_> = members(params).map(|(_, c)| c).collect();
        let signature = format!("{}({})", c_type(result), params.join(", "));
        // An assignment, since HIP overloads some of its functions.
        let check = format!("std::add_pointer_t<{signature}> our_{name} = {name};");
        writeln!(out, "#ifndef LACKS_{name}\n{check}\n#endif").unwrap();
        names.insert(name.into());
    }
    names
}

/// Writes an assertion for each status number. `column` is 0 for CUDA's names and 1 for
/// HIP's.
fn check_statuses(column: usize, out: &mut String) {
    let text = fs::read_to_string(source("machine/src/status.rs")).unwrap();
    for row in items(&text, "\nstatuses! {", "}")[0].trim().split_terminator(';') {
        let (code, name) = (items(row, " = ", ",")[0], items(row, "c\"", "\"")[column]);
        if !name.is_empty() {
            writeln!(out, "static_assert({name} == {code});").unwrap();
        }
    }
}

fn check(driver: &Driver, column: usize, extra_assertions: &str) {
    let (Some(mut compiler), Some(mut nm)) = (driver.compiler("c++"), tool("nm")) else { return };
    let types = [&format!("{}/src/types.rs", driver.name), "machine/src/vendor_types.rs"];
    let types = types.map(|path| fs::read_to_string(source(path)).unwrap()).concat();
    let mut out = format!("#include \"preamble.hpp\"\n#include <{}>\n", driver.header);
    writeln!(out, "#define LACKS_{COUNTER}\n#include \"{}.hpp\"", driver.name).unwrap();
    check_types(&types, &mut out).unwrap();
    check_statuses(column, &mut out);
    let checked = check_functions(driver, column, &mut out);

    let exported = run(nm.args(["-D", "--defined-only", "-j"]).arg(driver.library()));
    assert_eq!(checked, exported.lines().map(String::from).collect());
    let file = empty_test_folder().join("assertions.cpp");
    fs::write(&file, out + extra_assertions).unwrap();
    run(compiler.args(["-std=c++17", "-fsyntax-only", "-I"]).arg(source("checks/c/abi")).arg(file));
}

#[test]
fn cuda_declarations_match_the_real_header() {
    check(&CUDA, 0, "");
}

#[test]
fn hip_declarations_match_the_real_header() {
    // ROCm 5's header, the only one packaged, lacks this layout. These are ROCm 6's figures.
    let extra_assertions = "static_assert(sizeof(our_hipDeviceProp_tR0600) == 1472);
                   static_assert(offsetof(our_hipDeviceProp_tR0600, gcnArchName) == 1160);";
    check(&HIP, 1, extra_assertions);
}
