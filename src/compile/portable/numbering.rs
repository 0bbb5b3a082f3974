//! Renumbers all values and blocks, so that `ir` can parse them.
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
            result += &numbered(function.parameters.len(), &body);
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
fn numbered(parameters: usize, body: &[&str]) -> String {
    let first = body.first().and_then(|line| label(line));
    let body = &body[usize::from(first.is_some())..];
    let defined = body.iter().filter_map(|line| {
        let result = Line::parse(line).map(|it| it.result).filter(|name| !name.is_empty());
        result.map(String::from).or_else(|| label(line))
    });
    let names = [first.unwrap_or_else(|| format!("%{parameters}"))].into_iter().chain(defined);
    let numbers: HashMap<_, _> = names.zip(parameters..).collect();
    let mut result = String::new();
    for line in body {
        if let Some(number) = label(line).and_then(|label| numbers.get(&label)) {
            result += &format!("{number}:\n");
            continue;
        }
        let mut done = 0;
        for at in text::local_names(line) {
            if let Some(number) = numbers.get(&line[at.clone()]) {
                result += &format!("{}%{number}", &line[done..at.start]);
                done = at.end;
            }
        }
        result.extend([&line[done..], "\n"]);
    }
    result + "}\n"
}
