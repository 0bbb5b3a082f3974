//! OpenCL C's built-in functions, and the selection of those that a source uses.
//!
//! Compiling all of the thousands of overloads would take seconds, so `builtins/` is cut into
//! sections, each of which starts with a line such as
//!
//! ```text
//! //: vload{N:2,3,4} vstore{N:2,3,4}
//! ```
//!
//! A section is compiled only if the source, or another compiled section, mentions a name that
//! matches its first line. `{N:2,3,4}` matches any of its choices, `$N` in the section's text is
//! replaced by the choice that matched, and the section is compiled once for each distinct match. A
//! section that starts with `//: *` is always compiled.
//!
//! Sections are emitted in file order, so a section may use only earlier ones. To stay out of the
//! user's way, their macros are undefined after the last section, and their private names start
//! with `__`. A section must not paste a public name with `##`, because a name that the source
//! defines itself is renamed by a macro.

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub const TEXT: &str = concat!(
    include_str!("builtins/basics.cl"),
    include_str!("builtins/types.cl"),
    include_str!("builtins/work_items.cl"),
    include_str!("builtins/address_spaces.cl"),
    include_str!("builtins/integer.cl"),
    include_str!("builtins/integer_dot.cl"),
    include_str!("builtins/math.cl"),
    include_str!("builtins/math_exact.cl"),
    include_str!("builtins/math_cores.cl"),
    include_str!("builtins/math_approximate.cl"),
    include_str!("builtins/math_exp.cl"),
    include_str!("builtins/math_log.cl"),
    include_str!("builtins/math_power.cl"),
    include_str!("builtins/math_trig.cl"),
    include_str!("builtins/math_arc.cl"),
    include_str!("builtins/math_special.cl"),
    include_str!("builtins/math_reduced.cl"),
    include_str!("builtins/common.cl"),
    include_str!("builtins/relational.cl"),
    include_str!("builtins/conversions.cl"),
    include_str!("builtins/memory.cl"),
    include_str!("builtins/atomics_sync.cl"),
    include_str!("builtins/atomics.cl"),
    include_str!("builtins/atomics_c11.cl"),
    include_str!("builtins/geometric.cl"),
    include_str!("builtins/lanes.cl"),
    include_str!("builtins/sub_groups.cl"),
    include_str!("builtins/sub_group_arithmetic.cl"),
    include_str!("builtins/work_groups.cl"),
    include_str!("builtins/image_formats.cl"),
    include_str!("builtins/images.cl"),
    include_str!("builtins/printf.cl"),
);

const MAX_LANES: u32 = 16;

/// The choice that matched each variable of a pattern, such as `("N", "4")`.
type Bindings = Vec<(&'static str, &'static str)>;

struct Section {
    patterns: &'static str,
    text: &'static str,
}

fn sections() -> Vec<Section> {
    let parts = TEXT.split("\n//: ").skip(1).filter_map(|part| part.split_once('\n'));
    parts.map(|(patterns, text)| Section { patterns, text }).collect()
}

/// Matches `name` against `pattern`, and returns the choice that each variable took.
fn bind(pattern: &'static str, name: &str) -> Option<Bindings> {
    let Some((fixed, rest)) = pattern.split_once('{') else {
        return (pattern == name).then(Vec::new);
    };
    let name = name.strip_prefix(fixed)?;
    let ((variable, choices), rest) =
        rest.split_once('}').and_then(|(set, rest)| Some((set.split_once(':')?, rest)))?;
    choices.split(',').find_map(|choice| {
        let mut bindings = bind(rest, name.strip_prefix(choice)?)?;
        bindings.push((variable, choice));
        Some(bindings)
    })
}

/// The identifiers in `text`. Words in comments are included, which only costs a little time.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// The number of lanes that `word` implies, as `float4`, `vload8` and `convert_int2_sat` do.
fn lanes_in(word: &str) -> u32 {
    let stems = ["char", "short", "int", "long", "half", "float", "double", "load", "store"];
    let lanes = word.split('_').filter_map(|part| {
        let (stem, digits) = part.split_at(part.find(|c: char| c.is_ascii_digit())?);
        digits.parse().ok().filter(|&n| n <= MAX_LANES && stems.iter().any(|it| stem.ends_with(it)))
    });
    // `uint8_t` is a scalar.
    lanes.max().filter(|_| !word.ends_with("_t")).unwrap_or(1)
}

/// The built-in sections selected so far, which are compiled ahead of the user's source.
#[derive(Default)]
pub struct Prelude {
    sections: Vec<Section>,
    seen: HashSet<String>,
    /// The text of each selected section, by its index and the choices substituted into it.
    selected: BTreeMap<(usize, Bindings), String>,
    /// The names that the source defines itself.
    hidden: BTreeSet<String>,
    /// The lanes of the widest vector that is mentioned. Most of the time to compile a built-in
    /// function goes on its overloads for vectors, so those for wider ones are left out.
    widest: u32,
}

impl Prelude {
    pub fn new() -> Self {
        let mut prelude = Self { sections: sections(), ..Self::default() };
        prelude.include(["*"]);
        prelude
    }

    /// Selects the sections that define any of `names`, and their dependencies. Returns whether any
    /// section was added.
    pub fn include<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let before = self.selected.len();
        let mut is_new =
            |name: &&str| !self.seen.contains(*name) && self.seen.insert((*name).into());
        let mut pending: Vec<String> =
            names.into_iter().filter(&mut is_new).map(Into::into).collect();
        while let Some(name) = pending.pop() {
            self.widest = self.widest.max(lanes_in(&name));
            for (index, section) in self.sections.iter().enumerate() {
                let Some(mut bindings) =
                    section.patterns.split(' ').find_map(|pattern| bind(pattern, &name))
                else {
                    continue;
                };
                // Substitute the longest variable first, so that `$N` does not match the start of
                // `$NAME`.
                bindings
                    .sort_by_key(|&(variable, _)| (std::cmp::Reverse(variable.len()), variable));
                let substitute = |text: String, (variable, value): &(&str, &str)| {
                    text.replace(&format!("${variable}"), value)
                };
                let text = bindings.iter().fold(section.text.into(), substitute);
                let code = text.lines().map(|line| line.split("//").next().unwrap_or(line));
                pending.extend(code.flat_map(words).filter(&mut is_new).map(String::from));
                self.selected.insert((index, bindings), text);
            }
        }
        self.selected.len() > before
    }

    /// Leaves `names` to the source. Other built-in functions may still call the functions of those
    /// names, which are therefore renamed. Returns whether any name was new.
    pub fn hide<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let before = self.hidden.len();
        let known = names.into_iter().filter(|&name| self.seen.contains(name));
        self.hidden.extend(known.map(String::from));
        self.hidden.len() > before
    }

    /// Adds the overloads for every width of vector. Returns whether any were left out.
    pub fn widen(&mut self) -> bool {
        std::mem::replace(&mut self.widest, MAX_LANES) <= 4
    }

    pub fn text(&self) -> String {
        let widest = format!("#define WIDEST {}\n", self.widest);
        let renames = self.hidden.iter().map(|name| format!("#define {name} __hidden_{name}\n"));
        let text: String = renames
            .chain([widest])
            .chain(self.selected.values().map(|text| format!("{text}\n")))
            .collect();
        let macros = text.lines().filter_map(|line| words(line.strip_prefix("#define ")?).next());
        let undefines: String = macros.flat_map(|name| ["#undef ", name, "\n"]).collect();
        text + &undefines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_only() {
        let pattern = "to_{T:int,in}{N:,1,16}{S:,_sat}";
        assert_eq!(
            bind(pattern, "to_int16_sat"),
            Some(vec![("S", "_sat"), ("N", "16"), ("T", "int")])
        );
        assert_eq!(bind(pattern, "to_in"), Some(vec![("S", ""), ("N", ""), ("T", "in")]));
        for other in ["to_int2", "to_", "into_int", "to_int_saturated"] {
            assert_eq!(bind(pattern, other), None, "{other}");
        }
    }

    #[test]
    fn only_what_is_mentioned_is_included_and_only_once() {
        let mut prelude = Prelude::new();
        assert!(!prelude.text().contains("get_work_dim") && !prelude.include(words("int x = 1;")));
        assert!(prelude.include(words("x=get_work_dim();")) && !prelude.include(["get_work_dim"]));
        assert!(prelude.text().contains("get_work_dim"));
    }
}
