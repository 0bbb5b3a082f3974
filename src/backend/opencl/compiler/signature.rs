//! Reads kernel signatures from the driver's argument information.
//!
//! The driver reports only the name of each type. To learn the size and class of a typedef or a
//! struct, we build the source again with a probe appended: an empty kernel whose required group
//! size encodes the answer (see `measure.cl`). Another probe finds the number type behind a pointer
//! to a typedef.

use std::collections::{BTreeSet, HashMap};

use opencl3::kernel::*;
use opencl3::program::{CL_PROGRAM_KERNEL_NAMES, get_program_data};

use super::source::Source;
use crate::backend::opencl::context::Context;
use crate::backend::opencl::object::{OwnedKernel, OwnedProgram};
use crate::backend::opencl::status::{OrFail, optional};
use crate::backend::opencl::{driver, kernel};
use crate::compile::signature::Element;
use crate::compile::{Entry, Param, ParamKind, Signature};
use crate::error::Result;

/// Marks a parameter whose type has yet to be measured.
const UNMEASURED: (ParamKind, u32) = (ParamKind::Bytes, 0);

pub fn entries(context: &Context, source: &Source, program: &OwnedProgram) -> Result<Vec<Entry>> {
    let names = driver::text(
        &get_program_data(program.raw(), CL_PROGRAM_KERNEL_NAMES).or_fail("clGetProgramInfo")?,
    );
    let describe = |name: &str| Ok((name.to_owned(), params(&kernel::create(program, name)?)?));
    let kernels: Vec<_> =
        names.split(';').filter(|name| !name.is_empty()).map(describe).collect::<Result<_>>()?;
    let all_params = kernels.iter().flat_map(|(_, params)| params.iter().flatten());
    let values = all_params.clone().filter(|param| param.size == 0);
    let measured_types = measure(context, source, values.map(|param| &*param.type_name))?;
    let elements = elements(context, source, all_params.filter_map(pointee))?;
    let signature = |mut params: Vec<Param>| {
        for param in params.iter_mut().filter(|param| param.kind == ParamKind::Buffer) {
            let element = pointee(param).and_then(|name| elements.get(name));
            param.element = element.copied().unwrap_or(Element::ANY);
        }
        for param in params.iter_mut().filter(|param| param.size == 0) {
            match measured_types.get(&param.type_name) {
                Some(&known) => (param.kind, param.size) = known,
                None => {
                    return Signature::Unsupported(format!(
                        "parameter `{param}` has a type that cannot be passed; if it is a typedef of a sampler, declare it as a sampler_t"
                    ));
                }
            }
        }
        Signature::Known(params)
    };
    Ok(kernels
        .into_iter()
        .map(|(name, params)| Entry {
            name,
            signature: params.map_or(Signature::Unknown, signature),
        })
        .collect())
}

/// Returns the parameters of `kernel`, or `None` if the driver has no argument information.
fn params(kernel: &OwnedKernel) -> Result<Option<Vec<Param>>> {
    let count = driver::number(
        &get_kernel_data(kernel.raw(), CL_KERNEL_NUM_ARGS).or_fail("clGetKernelInfo")?,
    ) as u32;
    optional((0..count).map(|index| param(kernel, index)).collect())
}

fn param(kernel: &OwnedKernel, index: u32) -> Result<Param> {
    let ask = |what| get_kernel_arg_data(kernel.raw(), index, what).or_fail("clGetKernelArgInfo");
    let (name, declared_type) =
        (driver::text(&ask(CL_KERNEL_ARG_NAME)?), driver::text(&ask(CL_KERNEL_ARG_TYPE_NAME)?));
    let address_space = driver::number(&ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?) as u32;
    let access = driver::number(&ask(CL_KERNEL_ARG_ACCESS_QUALIFIER)?) as u32;
    let is_const = address_space == CL_KERNEL_ARG_ADDRESS_CONSTANT
        || driver::number(&ask(CL_KERNEL_ARG_TYPE_QUALIFIER)?)
            & u64::from(CL_KERNEL_ARG_TYPE_CONST)
            != 0;
    // Some drivers include qualifiers. Only the access qualifier reveals a typedef of an image.
    let bare_type = declared_type.rsplit(' ').next().unwrap_or_default();
    let image = Element::of_image(bare_type);
    let is_image = image.is_some()
        || (access != CL_KERNEL_ARG_ACCESS_NONE
            && address_space == CL_KERNEL_ARG_ADDRESS_GLOBAL
            && !declared_type.ends_with('*'));
    let ((kind, size), read_only) = match address_space {
        _ if is_image => ((ParamKind::Image, 8), access == CL_KERNEL_ARG_ACCESS_READ_ONLY),
        _ if bare_type == "sampler_t" => ((ParamKind::Sampler, 4), false),
        _ if !declared_type.ends_with('*')
            && (address_space == CL_KERNEL_ARG_ADDRESS_PRIVATE
                || declared_type.ends_with("_t")) =>
        {
            (built_in(&declared_type).unwrap_or(UNMEASURED), false)
        }
        CL_KERNEL_ARG_ADDRESS_LOCAL => ((ParamKind::Local, 8), false),
        _ => ((ParamKind::Buffer, 8), is_const),
    };
    let type_name = match declared_type.strip_suffix('*') {
        Some(pointee) => {
            format!("{}{} *", if read_only { "const " } else { "" }, pointee.trim_end())
        }
        None => declared_type,
    };
    let element = image.unwrap_or(Element::UNRECORDED);
    Ok(Param { name, type_name, read_only, element, ..Param::unnamed(kind, size) })
}

/// The kind and size of a built-in scalar or vector type.
fn built_in(name: &str) -> Option<(ParamKind, u32)> {
    let (element, lanes) =
        name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let unsigned = element.strip_prefix("unsigned ").or(element.strip_prefix('u'));
    let integer = if unsigned.is_some() { ParamKind::Unsigned } else { ParamKind::Signed };
    let (kind, size) = match (unsigned.unwrap_or(element), unsigned) {
        ("char", _) => (integer, 1),
        ("short", _) => (integer, 2),
        ("int", _) => (integer, 4),
        ("long", _) => (integer, 8),
        ("half", None) => (ParamKind::Float, 2),
        ("float", None) => (ParamKind::Float, 4),
        ("double", None) => (ParamKind::Float, 8),
        _ => return None,
    };
    match lanes {
        "" => Some((kind, size)),
        "2" | "3" | "4" | "8" | "16" => {
            Some((ParamKind::Bytes, size * lanes.parse::<u32>().ok()?.next_power_of_two()))
        }
        _ => None,
    }
}

/// Returns the type that a buffer parameter points to. For a pointer to arrays, returns their
/// element type.
fn pointee(param: &Param) -> Option<&str> {
    let name = param.type_name.strip_suffix('*').filter(|_| param.kind == ParamKind::Buffer)?;
    Some(name.trim_start_matches("const ").split('[').next()?.trim_end())
}

/// Returns the kind and size of each of `types` that can be passed by value.
fn measure<'a>(
    context: &Context,
    source: &Source,
    types: impl Iterator<Item = &'a str>,
) -> Result<HashMap<String, (ParamKind, u32)>> {
    let is_opaque =
        |name: &str| name.starts_with("image") && name.ends_with("_t") || name == "queue_t";
    probe(context, source, "TGRT_MEASURE", types.filter(|name| !is_opaque(name)), |sizes| {
        let kind = *[ParamKind::Bytes, ParamKind::Signed, ParamKind::Unsigned, ParamKind::Float]
            .get(sizes.get(1)?.checked_sub(1)?)?;
        Some((
            kind,
            u32::try_from(sizes[0]).ok().filter(|size| (1..=Param::MAX_SIZE).contains(size))?,
        ))
    })
}

/// Returns the number type that each of `types` consists of, where there is one.
fn elements<'a>(
    context: &Context,
    source: &Source,
    types: impl Iterator<Item = &'a str> + Clone,
) -> Result<HashMap<String, Element>> {
    /// In the order of `TGRT_ELEMENT`, which counts from 1.
    const NAMES: [&str; 14] = [
        "void", "enum e", "char", "char2", "uchar", "short", "ushort", "int", "uint", "long",
        "ulong", "half", "float", "double",
    ];
    // A name that contains a space is not a typedef: it is `unsigned x`, `struct x` or the like.
    let typedefs = types.clone().filter(|&name| {
        name != "void" && !name.contains(' ') && Element::of_opencl(name).is_none()
    });
    let mut elements = probe(context, source, "TGRT_ELEMENT", typedefs, |sizes| {
        Element::of_opencl(NAMES.get(sizes.first()?.checked_sub(1)?)?)
    })?;
    elements.extend(types.filter_map(|name| Some((name.into(), Element::of_opencl(name)?))));
    Ok(elements)
}

/// Applies the macro `macro_name` of `measure.cl` to each of `types`, and decodes each answer.
fn probe<'a, T>(
    context: &Context,
    source: &Source,
    macro_name: &str,
    types: impl Iterator<Item = &'a str>,
    decode: impl Fn(Vec<usize>) -> Option<T>,
) -> Result<HashMap<String, T>> {
    let types: BTreeSet<_> = types.collect();
    let probes = types
        .iter()
        .enumerate()
        .map(|(index, name)| format!("{macro_name}(tgrt_measure_{index}, {name})\n"));
    let epilogue = include_str!("measure.cl").to_owned() + &probes.collect::<String>();
    let mut answers = HashMap::new();
    let build_result = (!types.is_empty()).then(|| optional(source.build(context, &epilogue)));
    let Some(program) = build_result.transpose()?.flatten() else { return Ok(answers) };
    for (index, name) in types.into_iter().enumerate() {
        let sizes = kernel::create(&program, &format!("tgrt_measure_{index}")).and_then(|probe| {
            kernel::work_group_sizes(context, probe.raw(), CL_KERNEL_COMPILE_WORK_GROUP_SIZE)
        });
        answers.extend(optional(sizes)?.and_then(&decode).map(|it| (name.into(), it)));
    }
    Ok(answers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_of_three_is_as_large_as_one_of_four() {
        assert_eq!(built_in("float3"), Some((ParamKind::Bytes, 16)));
        assert_eq!(built_in("unsigned short"), Some((ParamKind::Unsigned, 2)));
        assert_eq!(["ufloat", "int32", "u32", "struct int"].map(built_in), [None; 4]);
    }
}
