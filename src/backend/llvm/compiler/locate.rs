//! Finds the lines of the source that a failure is about.
//!
//! Only LLVM's parser reports line numbers. The verifier, the assembler and the code generator
//! quote the offending text instead, so this module searches the source for that text.

const MAX_QUOTATIONS: usize = 8;

/// Returns a `note` for each source line that `log` quotes, or else for the function that it names.
pub fn notes(log: &str, source: &str) -> String {
    if log.starts_with("<source>:") {
        return String::new();
    }
    let lines = || (1..).zip(source.lines().map(str::trim));
    let function = log.lines().find_map(|line| line.strip_prefix("In function: "));
    let start = function.and_then(|name| lines().find(|(_, line)| defines(line, name)));
    let scope = || {
        let from_start = lines().skip(start.map_or(0, |(number, _)| number));
        from_start.take_while(move |(_, line)| start.is_none() || !line.starts_with("define "))
    };
    let mut found: Vec<_> = (quotations(log).take(MAX_QUOTATIONS))
        .filter_map(|quotation| scope().find(|(_, line)| quotation.matches(line)))
        .collect();
    found.sort_unstable();
    found.dedup();
    if found.is_empty() {
        found.extend(start);
    }
    found
        .iter()
        .map(|(number, line)| format!("\n<source>:{number}: note: in `{line:.200}`"))
        .collect()
}

fn defines(line: &str, name: &str) -> bool {
    line.starts_with("define ")
        && [format!("@{name}("), format!("@\"{name}\"(")].iter().any(|head| line.contains(head))
}

enum Quotation<'a> {
    /// An instruction as LLVM prints it, which may add default attributes to the source's text.
    Instruction(&'a str),
    Assembly(&'a str),
    Intrinsic(&'a str),
}

fn quotations(log: &str) -> impl Iterator<Item = Quotation<'_>> {
    let previous = std::iter::once("").chain(log.lines());
    log.lines().zip(previous).filter_map(|(line, previous)| {
        if previous.contains("<inline asm>:") {
            Some(Quotation::Assembly(line.trim()))
        } else if let Some((_, name)) = line.split_once("intrinsic %") {
            Some(Quotation::Intrinsic(name.trim()))
        } else {
            line.strip_prefix("  ").map(|text| Quotation::Instruction(text.trim()))
        }
    })
}

impl Quotation<'_> {
    fn matches(&self, line: &str) -> bool {
        match *self {
            Self::Assembly(text) => {
                // The quoted assembly has its operands substituted, so compare only the mnemonic.
                let mnemonic = text.split_whitespace().next();
                let written = line.split_once("asm ").map(|(_, written)| written);
                mnemonic.zip(written).is_some_and(|(mnemonic, written)| written.contains(mnemonic))
            }
            Self::Intrinsic(name) => line.contains("call ") && line.contains(&format!("@{name}")),
            Self::Instruction(text) => match (text.split_once('='), line.split_once('=')) {
                (Some((quoted, _)), Some((written, _))) => quoted.trim() == written.trim(),
                _ => {
                    let written = line.split(';').next().unwrap_or_default().trim_end();
                    let rest = text.strip_prefix(written).filter(|_| !written.is_empty());
                    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(','))
                }
            },
        }
    }
}
