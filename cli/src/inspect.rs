//! `tgrt inspect`: prints a bundle's manifest. It opens no device and reads no weights.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use tgrt::{Bundle, BundleAxis, BundleCode, BundleTensor, Role};

use crate::output::quoted;
use crate::{Result, axes, units};

/// The roles that belong to no function, and the label of each in the report.
const SHARED: [(Role, &str); 3] =
    [(Role::Weight, "weights"), (Role::State, "state"), (Role::Arena, "arenas")];

#[derive(clap::Args)]
pub struct Options {
    /// The bundle's file.
    bundle: PathBuf,
    /// Print JSON, for other programs. It lists each weight too.
    #[arg(long)]
    json: bool,
}

pub fn run(options: Options, out: &mut impl Write) -> Result {
    let bundle = Bundle::open(&options.bundle)?;
    let code = (bundle.code())
        .map_err(|error| format!("cannot read the bundle {}: {error}", quoted(&options.bundle)))?;
    if options.json {
        return Ok(writeln!(out, "{:#}", as_json(&bundle, &code))?);
    }
    for (index, name) in bundle.functions().enumerate() {
        writeln!(out, "function {}", name.escape_debug())?;
        let mut ports = bundle.tensors().iter().filter(|tensor| tensor.function == Some(index));
        ports.try_for_each(|tensor| writeln!(out, "  {}", summary(&bundle, tensor)))?;
    }
    for (role, label) in SHARED {
        let (count, size) = total(&bundle, role);
        let plural = if count == 1 { "" } else { "s" };
        writeln!(out, "{label:<8} {} in {count} tensor{plural}", units::size(size))?;
    }
    writeln!(out, "targets  {}", targets(&code))?;
    let source = match code.iter().filter(|module| module.has_source).count() {
        0 => "not kept".into(),
        kept if kept == code.len() => "kept".into(),
        kept => format!("kept for {kept} of {} modules", code.len()),
    };
    Ok(writeln!(out, "source   {source}")?)
}

pub fn role_name(role: Role) -> String {
    format!("{role:?}").to_lowercase()
}

fn summary(bundle: &Bundle, tensor: &BundleTensor) -> String {
    let BundleTensor { name, role, dtype, shape, range, .. } = tensor;
    let what = match role {
        Role::Variable => format!("{} to {}", range.0, range.1),
        _ if tensor.is_dynamic() => {
            format!("{dtype:?} {} up to {shape:?}", axes::describe(bundle, tensor))
        }
        _ => format!("{dtype:?} {shape:?}"),
    };
    format!("{:<8} {}: {what}", role_name(*role), name.escape_debug())
}

/// Returns the number and total size of the tensors that have `role`.
fn total(bundle: &Bundle, role: Role) -> (usize, u64) {
    let tensors = bundle.tensors().iter().filter(|tensor| tensor.role == role);
    tensors.fold((0, 0), |(count, size), one| (count + 1, size.saturating_add(one.size as u64)))
}

/// Lists the targets. A target that only some modules have a binary for is shown with their count.
fn targets(code: &[BundleCode]) -> String {
    let binaries = code.iter().flat_map(|module| &module.binaries);
    let names: BTreeSet<_> = binaries.map(|binary| binary.target()).collect();
    let describe = |name: &str| {
        let has_it = |module: &&BundleCode| module.binaries.iter().any(|one| one.target() == name);
        match code.iter().filter(has_it).count() {
            count if count == code.len() => name.escape_debug().to_string(),
            count => format!("{} ({count} of {} modules)", name.escape_debug(), code.len()),
        }
    };
    let described: Vec<_> = names.into_iter().map(describe).collect();
    if described.is_empty() { "none".into() } else { described.join(", ") }
}

fn as_json(bundle: &Bundle, code: &[BundleCode]) -> Value {
    let functions: Vec<_> = bundle.functions().collect();
    let tensor = |tensor: &BundleTensor| {
        let axis = |(axis, &length): (usize, &u64)| match tensor.axes.get(axis) {
            None | Some(BundleAxis::Fixed) => json!(length),
            Some(&BundleAxis::Variable(index)) => json!(bundle.tensors()[index].name),
            Some(BundleAxis::Computed) => Value::Null,
        };
        json!({
            "name": tensor.name,
            "role": role_name(tensor.role),
            "function": tensor.function.map(|index| functions[index]),
            "dtype": format!("{:?}", tensor.dtype),
            "shape": tensor.shape,
            "axes": tensor.shape.iter().enumerate().map(axis).collect::<Value>(),
            "size": tensor.size,
            "range": (tensor.role == Role::Variable).then_some(tensor.range),
        })
    };
    let module = |module: &BundleCode| {
        let targets: Vec<_> = module.binaries.iter().map(|binary| binary.target()).collect();
        json!({"targets": targets, "has_source": module.has_source})
    };
    let sizes = SHARED.iter().map(|&(role, label)| (label, total(bundle, role).1));
    json!({
        "functions": functions,
        "tensors": bundle.tensors().iter().map(tensor).collect::<Value>(),
        "sizes": sizes.collect::<Value>(),
        "modules": code.iter().map(module).collect::<Value>(),
    })
}
