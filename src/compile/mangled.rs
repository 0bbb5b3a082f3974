//! Finds a C++ kernel that lacks `extern "C"` by the name that its source gives it.

use crate::compile::Entry;
use crate::error::{Result, bail};

/// The entry whose mangled name matches `name`, which may leave out leading namespaces. Fails if
/// several match.
pub fn find<'a>(entries: &'a [Entry], name: &str) -> Result<Option<&'a Entry>> {
    let wanted: Vec<_> = name.split("::").collect();
    let named = |exactly: bool| -> Vec<_> {
        let fits = |path: &[&str]| if exactly { path == wanted } else { path.ends_with(&wanted) };
        entries.iter().filter(|entry| fits(&path(&entry.name))).collect()
    };
    let found = Some(named(true)).filter(|found| !found.is_empty()).unwrap_or_else(|| named(false));
    if found.len() > 1 {
        let names: Vec<_> = found.iter().take(8).map(|entry| &*entry.name).collect();
        bail!(
            NotFound,
            "{} C++ kernels are called {name:?}; declare the one you mean `extern \"C\"`, or use its mangled name: {}",
            found.len(),
            names.join(", ")
        );
    }
    Ok(found.first().copied())
}

/// The namespaces and the name in an Itanium ABI symbol. Empty if `symbol` is not mangled.
fn path(symbol: &str) -> Vec<&str> {
    let Some(rest) = symbol.strip_prefix("_Z") else { return Vec::new() };
    let (is_nested, mut rest) = rest.strip_prefix('N').map_or((false, rest), |rest| (true, rest));
    let mut parts = Vec::new();
    while let Some((part, after)) = part(rest).filter(|_| is_nested || parts.is_empty()) {
        parts.push(part);
        rest = after;
    }
    parts
}

/// Splits a length-prefixed name off `text`. An `L` before the length marks a `static` function.
fn part(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('L').unwrap_or(text);
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use crate::compile::{Binary, Entry, Signature};

    #[test]
    fn a_plain_name_finds_a_mangled_kernel_unless_it_is_ambiguous() {
        let symbols = [
            "_Z3addPf",
            "_ZN2ns3addEPf",
            "_ZN2ns4onlyEv",
            "_Z1tIiEvPT_",
            "_Z1tIfEvPT_",
            "_ZL2stv",
            "_Z99",
        ];
        let entries =
            symbols.map(|name| Entry { name: name.into(), signature: Signature::Unknown });
        let binary = Binary::new("sm_90", 0, &entries, &[]).unwrap();
        for (name, index) in [("add", 0), ("ns::add", 1), ("only", 2), (symbols[3], 3), ("st", 5)] {
            assert_eq!(binary.entry(name).unwrap().name, symbols[index]);
        }
        let error = binary.entry("t").unwrap_err().to_string();
        assert!(error.contains("extern \"C\"") && error.contains(symbols[4]), "{error}");
        for absent in ["ns", "ad", ""] {
            assert!(binary.entry(absent).unwrap_err().to_string().contains("no entry point"));
        }
    }
}
