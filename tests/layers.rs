//! The source keeps to the layers that `docs/internals/architecture.md` lists.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// What only `os` may name. `libc` is not here, as its constants may be used anywhere.
const SYSTEM: [&str; 7] =
    ["rustix", "io_uring", "memmap2", "libloading", "psm", "asm", "naked_asm"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The modules of the table's first column, from the top.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/internals/architecture.md")).unwrap();
    let cells =
        page.lines().filter(|line| line.starts_with("| `")).flat_map(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(Into::into).collect()
}

/// The words and punctuation of some source, less its comments.
fn tokens(source: &str) -> Vec<&str> {
    let is_mark = |c: char| !c.is_alphanumeric() && c != '_';
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let pieces = code.flat_map(|line| line.split_inclusive(is_mark));
    let parts = pieces
        .flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_mark).len())));
    parts.filter(|part| !part.trim().is_empty() && *part != ":").collect()
}

/// The first name of each path in the path or braced list that `tokens` begin with.
fn heads<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    let (mut found, mut depth) = (vec![tokens[0]], 0);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, _) => break,
            (1, "{" | ",") => found.push(pair[1]),
            _ => {}
        }
    }
    found
}

/// A file of the library.
struct Source {
    path: PathBuf,
    /// The path of its module, from the crate's root.
    module: Vec<String>,
    text: String,
}

fn sources(folder: &Path) -> Vec<Source> {
    let read = |path: PathBuf| {
        let name = path.strip_prefix(root().join("src")).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Vec<_> = parts.filter(|part| part != "mod").collect();
        if matches!(&*module[0], "bin" | "fuzz" | "lib") {
            Vec::new()
        } else if path.is_dir() {
            sources(&path)
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            vec![Source { text: fs::read_to_string(&path).unwrap(), path, module }]
        } else {
            Vec::new()
        }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

impl Source {
    /// The names that it takes from the crate's root, through `crate` or enough of `super`.
    fn imports(&self) -> Vec<&str> {
        let (tokens, climb) = (tokens(&self.text), vec!["super"; self.module.len()]);
        // `super` in a file's own tests is the file.
        let outer =
            tokens.windows(2).position(|pair| pair == ["mod", "tests"]).unwrap_or(tokens.len());
        let after = |at: usize| {
            let climbed = tokens[at..].strip_prefix(&climb[..]).filter(|_| at < outer);
            tokens[at..].strip_prefix(&["crate"]).or(climbed)
        };
        (0..tokens.len()).filter_map(after).flat_map(heads).collect()
    }
}

/// The module that each name of the crate's root is, or is exported from.
fn owners<'a>(lib: &'a str, layers: &'a [String]) -> HashMap<&'a str, &'a str> {
    let (tokens, mut owners) = (tokens(lib), HashMap::new());
    for statement in tokens.split(|&token| token == ";") {
        if let ["pub", "use", module, names @ ..] = statement {
            let is_name = |name: &&&str| name.starts_with(char::is_alphabetic);
            owners.extend(names.iter().filter(is_name).map(|&name| (name, *module)));
        }
    }
    owners.extend(layers.iter().map(|layer| (&**layer, &**layer)));
    owners
}

#[test]
fn no_module_imports_one_above_it() {
    let (layers, lib) = (layers(), fs::read_to_string(root().join("src/lib.rs")).unwrap());
    let depth = |module: &str| {
        let found = layers.iter().position(|layer| layer == module);
        found.unwrap_or_else(|| panic!("`{module}` has no place in docs/internals/architecture.md"))
    };
    let (owners, mut faults) = (owners(&lib, &layers), Vec::new());
    for source in sources(&root().join("src")) {
        let own = depth(&source.module[0]);
        for name in source.imports() {
            if let Some(owner) = owners.get(name).filter(|owner| depth(owner) < own) {
                faults.push(format!("{} imports {name}, of {owner}", source.path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn system_calls_and_assembly_are_all_in_os() {
    let mut faults = Vec::new();
    for source in sources(&root().join("src")).iter().filter(|source| source.module[0] != "os") {
        let tokens = tokens(&source.text);
        for pair in tokens.windows(2).take_while(|pair| pair != &["mod", "tests"]) {
            // `strnlen` asks nothing of the system.
            let is_call = pair[1].starts_with(char::is_lowercase) && pair[1] != "strnlen";
            let is_suspect = SYSTEM.contains(&pair[0]) || (pair[0] == "libc" && is_call);
            if is_suspect && (pair[1] == "!" || source.text.contains(&pair.join("::"))) {
                faults.push(format!("{} uses {}", source.path.display(), pair.join(" ")));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
