//! Replaces the name of every value and block with a number, so that `ir` can parse them.
//!
//! When clang's input is IR, it keeps the names that its optimiser invents, such as `%sum.i`.

use std::collections::HashMap;

use crate::compile::passes::text::{self, Function, Line};

pub fn apply(ir: &str) -> String {
    let (mut result, mut lines) = (String::with_capacity(ir.len()), ir.lines());
    while let Some(line) = lines.next() {
        result.extend([line, "\n"]);
        if let Some(function) = Function::start(line) {
            let body: Vec<_> = lines.by_ref().take_while(|&line| line != "}").collect();
            result += &renumber_body(function.parameters.len(), &body);
        }
    }
    result
}

/// If `line` is a block's label, returns that label as a branch would name it.
fn label(line: &str) -> Option<String> {
    Some(format!("%{}", line.split_once(':').filter(|_| !line.starts_with(' '))?.0))
}

/// Renumbers one function's body. The parameters keep their numbers. The entry block takes the next
/// number, and has no label line.
fn renumber_body(parameters: usize, body: &[&str]) -> String {
    let entry_label = body.first().and_then(|line| label(line));
    let body = &body[usize::from(entry_label.is_some())..];
    let defined = body.iter().filter_map(|line| {
        let result = Line::parse(line).map(|parsed| parsed.result).filter(|name| !name.is_empty());
        result.map(String::from).or_else(|| label(line))
    });
    let names =
        [entry_label.unwrap_or_else(|| format!("%{parameters}"))].into_iter().chain(defined);
    let numbers: HashMap<_, _> = names.zip(parameters..).collect();
    let mut result = String::new();
    for line in body {
        if let Some(number) = label(line).and_then(|label| numbers.get(&label)) {
            result += &format!("{number}:\n");
            continue;
        }
        let mut copied = 0;
        for at in text::local_names(line) {
            if let Some(number) = numbers.get(&line[at.clone()]) {
                result += &format!("{}%{number}", &line[copied..at.start]);
                copied = at.end;
            }
        }
        result.extend([&line[copied..], "\n"]);
    }
    result + "}\n"
}
