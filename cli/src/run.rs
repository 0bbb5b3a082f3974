//! `tgrt run`: runs a bundle's function once, with `.npy` files as inputs and outputs. All
//! arguments and inputs are checked before a device is opened.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use tgrt::{Arg, Bundle, BundleTensor, Instance, Role};

use crate::axes::{Variables, is_packed};
use crate::inspect::role_name;
use crate::output::{self, Staged, quoted};
use crate::{Result, devices, npy};

#[derive(clap::Args)]
pub struct Options {
    /// The bundle's file. It holds native code, so trust it as you would a program.
    bundle: PathBuf,
    /// An input and its .npy file. Give one for each input.
    #[arg(short, long, value_name = "NAME=FILE")]
    input: Vec<OsString>,
    /// A variable and its value. Give one for each variable that is not an axis of an input.
    #[arg(long, value_name = "NAME=INTEGER")]
    variable: Vec<OsString>,
    /// The folder in which to write a NAME.npy for each output. It is created if missing.
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The function, if the bundle has several.
    #[arg(long)]
    function: Option<String>,
    /// The device, such as CPU, CUDA:1 or AUTO [default: TGRT_DEVICE, else CPU]
    #[arg(long)]
    device: Option<OsString>,
}

/// Tensors, each paired with a value such as its path or its contents.
type PerTensor<'a, T> = Vec<(&'a BundleTensor, T)>;

pub fn run(options: Options, out: &mut impl Write) -> Result {
    let opened = Bundle::open(&options.bundle)?;
    let (index, function) = choose_function(&opened, options.function.as_deref())?;
    let ports = |role| -> Vec<_> {
        let is_port = |entry: &&BundleTensor| entry.function == Some(index) && entry.role == role;
        opened.tensors().iter().filter(is_port).collect()
    };
    let files = assign(Role::Input, &ports(Role::Input), &options.input)?;
    let files =
        files.into_iter().map(|(port, path)| Ok((port, path.ok_or_else(|| missing(port))?)));
    let files = files.collect::<Result<PerTensor<_>>>()?;
    let mut variables = Variables::new(&opened);
    for (port, text) in assign(Role::Variable, &ports(Role::Variable), &options.variable)? {
        match text {
            Some(text) => variables.set(port, read_variable(port, text)?),
            None if variables.can_infer(port) => {}
            None => return Err(missing(port).into()),
        }
    }
    let sources: Vec<_> = files.iter().map(|file| Path::new(file.1)).collect();
    if cfg!(any(windows, target_os = "macos")) {
        check_distinct(&ports(Role::Output))?;
    }
    let place = |tensor| Ok((tensor, destination(&options, tensor, &sources)?));
    let outputs = ports(Role::Output).into_iter().map(place).collect::<Result<PerTensor<_>>>()?;
    let inputs = read_inputs(files, &mut variables)?;
    let resolve = |(tensor, path)| Ok((variables.resolve(tensor)?, path));
    let outputs = outputs.into_iter().map(resolve).collect::<Result<Vec<_>>>()?;

    devices::with(options.device.as_deref(), |device| {
        let instance = Bundle::load(device, &options.bundle, Default::default())?.instantiate()?;
        for (tensor, value) in variables.values() {
            instance.bind(Some(function), &tensor.name, Arg::I64(value))?;
        }
        for (tensor, bytes) in inputs {
            instance.buffer(Some(function), &tensor.name)?.write(0, &bytes)?;
        }
        fs::create_dir_all(&options.output).map_err(|cause| {
            format!("cannot make the folder {}: {cause}", quoted(&options.output))
        })?;
        // SAFETY: the user trusts the bundle, and there is one queue.
        unsafe { instance.run(device.queue(), Some(function)) }?;
        device.sync(None)?;
        save(&instance, function, &outputs)
    })?;
    Ok(outputs.iter().try_for_each(|(_, path)| writeln!(out, "{}", path.display()))?)
}

/// Returns the index and the name of the function to run.
fn choose_function<'a>(bundle: &'a Bundle, wanted: Option<&str>) -> Result<(usize, &'a str)> {
    let names: Vec<_> = bundle.functions().collect();
    let index = match wanted {
        None if names.len() == 1 => 0,
        None => return Err(format!("give --function one of {names:?}").into()),
        Some(wanted) => (names.iter().position(|&name| name == wanted))
            .ok_or_else(|| format!("the bundle has no function {wanted:?}; it has {names:?}"))?,
    };
    Ok((index, names[index]))
}

/// Matches each `NAME=VALUE` argument to one of `ports`. Names and values may contain `=`, so the
/// longest matching name wins.
fn assign<'a>(
    role: Role,
    ports: &[&'a BundleTensor],
    given: &'a [OsString],
) -> Result<PerTensor<'a, Option<&'a OsStr>>> {
    let noun = role_name(role);
    let names: Vec<_> = ports.iter().map(|port| &port.name).collect();
    let mut values = vec![None; ports.len()];
    for text in given {
        let value_of = |(index, name): (usize, &&String)| {
            Some((
                index,
                text.as_encoded_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?,
            ))
        };
        let found = names.iter().enumerate().filter_map(value_of).min_by_key(|entry| entry.1.len());
        let (index, value) = found.ok_or_else(|| {
            format!("--{noun} {text:?} does not begin with NAME=, where NAME is one of {names:?}")
        })?;
        // SAFETY: these bytes of an `OsStr` start after an ASCII character.
        let value = unsafe { OsStr::from_encoded_bytes_unchecked(value) };
        if values[index].replace(value).is_some() {
            return Err(format!("the {noun} {:?} is given twice", names[index]).into());
        }
    }
    Ok(ports.iter().copied().zip(values).collect())
}

fn missing(BundleTensor { name, role, .. }: &BundleTensor) -> String {
    let (noun, form) = (role_name(*role), if *role == Role::Input { "FILE" } else { "INTEGER" });
    format!("the {noun} {name:?} is missing; give --{noun} {}={form}", name.escape_debug())
}

fn read_variable(tensor: &BundleTensor, text: &OsStr) -> Result<i64> {
    let BundleTensor { name, range: (min, max), .. } = tensor;
    match text.to_str().and_then(|text| text.trim().parse().ok()) {
        Some(value) if (*min..=*max).contains(&value) => Ok(value),
        _ => Err(format!("{name:?} takes an integer from {min} to {max}, not {text:?}").into()),
    }
}

/// Reads each input, and infers the variables that its axes name.
fn read_inputs<'a>(
    mut files: PerTensor<'a, &OsStr>,
    variables: &mut Variables<'_>,
) -> Result<PerTensor<'a, Vec<u8>>> {
    // The size of a packed dynamic input depends on variables that the other inputs may give.
    files.sort_by_key(|(tensor, _)| tensor.is_dynamic() && is_packed(tensor));
    let mut inputs = Vec::new();
    for (tensor, path) in files {
        let mut read = || match tensor.is_dynamic() {
            true => npy::read_as(&mut File::open(path)?, |shape| variables.infer(tensor, shape)),
            false => npy::read(&mut File::open(path)?, tensor),
        };
        let (name, path) = (&tensor.name, quoted(path.as_ref()));
        let failed = |cause| format!("cannot read {path} as the input {name:?}: {cause}");
        inputs.push((tensor, read().map_err(failed)?));
    }
    variables.check_computed_axes()?;
    Ok(inputs)
}

/// A tensor's name is untrusted. Characters that would turn it into a path, a hidden file or a
/// device are escaped as `%XX`.
fn file_name(name: &str) -> String {
    let reserved = if cfg!(windows) { r#"/%\:*?"<>|"# } else { "/%" };
    let escapes_first = name.starts_with('.') || (cfg!(windows) && is_windows_device(name));
    let escape = |(at, c): (usize, char)| {
        let is_special = reserved.contains(c) || c.is_ascii_control() || (at == 0 && escapes_first);
        if is_special { format!("%{:02X}", c as u8) } else { c.into() }
    };
    name.char_indices().map(escape).chain([".npy".into()]).collect()
}

/// Whether Windows takes a file of this name, with any extension, for a device.
fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
        || port.is_some_and(|digit| digit.parse().is_ok_and(char::is_numeric))
}

/// Refuses outputs that would overwrite each other where file names ignore case.
fn check_distinct(outputs: &[&BundleTensor]) -> Result {
    let mut seen = HashMap::new();
    for BundleTensor { name, .. } in outputs {
        if let Some(other) = seen.insert(name.to_lowercase(), name) {
            return Err(format!(
                "the outputs {other:?} and {name:?} would be one file on this system; rename one"
            )
            .into());
        }
    }
    Ok(())
}

fn destination(options: &Options, tensor: &BundleTensor, inputs: &[&Path]) -> Result<PathBuf> {
    let path = options.output.join(file_name(&tensor.name));
    // A path such as `new/../x.npy` cannot be resolved by the system until `new` exists.
    let resolved = output::resolve_missing_folders(&path);
    let mut sources = inputs.iter().copied().chain([&*options.bundle]);
    if let Some(source) = sources.find(|source| output::is_same_file(&resolved, source)) {
        return Err(format!(
            "{} would replace {}; give --output another folder",
            quoted(&path),
            quoted(source)
        )
        .into());
    }
    if fs::symlink_metadata(resolved).is_ok_and(|old| old.is_dir()) {
        return Err(format!("cannot write {}: it is a folder", quoted(&path)).into());
    }
    Ok(path)
}

/// Writes all outputs before it replaces any file. A symbolic link is replaced, not followed, since
/// it may point outside the output folder.
fn save(instance: &Instance, function: &str, outputs: &[(BundleTensor, PathBuf)]) -> Result {
    let failed = |path: &Path, cause| format!("cannot write {}: {cause}", quoted(path));
    let mut staged = Vec::new();
    for (tensor, path) in outputs {
        let mut bytes = npy::header_of(tensor)?;
        let start = bytes.len();
        bytes.try_reserve_exact(tensor.size).map_err(|cause| failed(path, cause.into()))?;
        bytes.resize(start + tensor.size, 0);
        instance.buffer(Some(function), &tensor.name)?.read(0, &mut bytes[start..])?;
        staged.push((path, Staged::new(path, &bytes).map_err(|cause| failed(path, cause))?));
    }
    let commit =
        |(path, file): (&PathBuf, Staged<'_>)| file.commit().map_err(|cause| failed(path, cause));
    Ok(staged.into_iter().try_for_each(commit)?)
}

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn an_outputs_name_is_never_a_windows_path_stream_or_device() {
        let names = [r"a\..\b", "C:x", "nul", "COM1.a", "console"].map(file_name);
        assert_eq!(
            names,
            ["a%5C..%5Cb.npy", "C%3Ax.npy", "%6Eul.npy", "%43OM1.a.npy", "console.npy"]
        );
    }
}
