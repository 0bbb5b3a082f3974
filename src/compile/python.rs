//! Finds the folders in which pip installs packages, without running Python.

use std::env;
use std::path::{Path, PathBuf};

use crate::os::{System, library, process};

/// The environment variables that [`site_packages`] reads.
pub const VARIABLES: [&str; 7] =
    ["PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE", "HOME", "APPDATA"];

const NAMES: [&str; 2] = ["site-packages", "dist-packages"];

/// The folders that may hold packages for this process, most specific first: those around libtgrt's
/// own file, those of the running or active Python, and the user's. Some may not exist.
pub fn site_packages() -> impl Iterator<Item = PathBuf> {
    let places: [fn() -> Vec<PathBuf>; 3] = [around_library, of_interpreters, of_user];
    places.into_iter().flat_map(|folders| folders())
}

fn around_library() -> Vec<PathBuf> {
    let Some(own) = library::file_at(around_library as *const _) else { return Vec::new() };
    let site = own.ancestors().find(|folder| NAMES.iter().any(|name| folder.ends_with(name)));
    let mut folders: Vec<_> = own.parent().into_iter().chain(site).map(PathBuf::from).collect();
    // The tool is linked statically, so it stands for the library that is installed with it.
    let tools = own.parent().filter(|folder| folder.ends_with("bin"));
    folders.extend(tools.map(|folder| folder.with_file_name("lib")));
    folders
}

fn of_interpreters() -> Vec<PathBuf> {
    let is_python = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
        name.as_encoded_bytes().starts_with(b"python")
    };
    // Symbolic links are not resolved, since they lead out of a virtual environment.
    let prefix_of = |name: PathBuf| {
        let program = std::path::absolute(process::find_program(name.as_os_str())?).ok()?;
        let folder = program.parent()?;
        let is_nested = folder.ends_with("bin") || folder.ends_with("Scripts");
        Some(PathBuf::from(if is_nested { folder.parent()? } else { folder }))
    };
    let running = env::args_os().next().map(PathBuf::from).filter(is_python).and_then(prefix_of);
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(named_by);
    let default = ["python3", "python"].into_iter().find_map(|name| prefix_of(name.into()));
    let prefixes = running.into_iter().chain(active).chain(default);
    let sites = prefixes.flat_map(|prefix| [under(&prefix), under(&prefix.join("local"))].concat());
    let path = env::var_os("PYTHONPATH").unwrap_or_default();
    env::split_paths(&path).filter(|folder| folder.is_absolute()).chain(sites).collect()
}

/// Where `pip install --user` installs.
fn of_user() -> Vec<PathBuf> {
    let (variable, folder) = match System::HOST {
        System::Linux => ("HOME", ".local"),
        System::MacOs => ("HOME", "Library/Python"),
        System::Windows => ("APPDATA", "Python"),
    };
    let chosen = named_by("PYTHONUSERBASE");
    let Some(base) = chosen.or_else(|| Some(named_by(variable)?.join(folder))) else {
        return Vec::new();
    };
    match System::HOST {
        System::Linux => under(&base),
        System::MacOs => {
            let others = named_by("HOME").map(|home| home.join(".local"));
            let bases = starting_with(&base, "3.").into_iter().chain([base]).chain(others);
            bases.flat_map(|base| under(&base)).collect()
        }
        System::Windows => {
            starting_with(&base, "Python3").iter().map(|python| python.join(NAMES[0])).collect()
        }
    }
}

/// The package folders of the Python that is installed in `prefix`.
fn under(prefix: &Path) -> Vec<PathBuf> {
    if System::HOST == System::Windows {
        return vec![prefix.join("Lib").join(NAMES[0])];
    }
    let pythons = starting_with(&prefix.join("lib"), "python");
    pythons.iter().flat_map(|python| NAMES.map(|name| python.join(name))).collect()
}

/// The entries of `parent` whose names have `prefix`, newest version first.
fn starting_with(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let names = std::fs::read_dir(parent).into_iter().flatten().flatten().map(|at| at.file_name());
    let mut names: Vec<_> =
        names.filter(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes())).collect();
    names.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    names.iter().map(|name| parent.join(name)).collect()
}

fn named_by(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}
