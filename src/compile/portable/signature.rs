//! Builds kernel signatures from the IR's parameter types and clang's `kernel_arg_*` metadata.

use super::ir::{Kernel, Module, unexpected};
use super::{LOCAL_ALIGNMENT, types};
use crate::compile::passes::alignment;
use crate::compile::signature::Element;
use crate::compile::{Entry, Param, ParamKind, Signature};
use crate::error::{Result, bail};

/// The name and signature of each kernel.
pub fn entries(module: &Module<'_>) -> Result<Vec<Entry>> {
    let entry = |kernel: &Kernel<'_>| {
        let mut params = params(module, kernel)?;
        let [base_types, accesses] = ["kernel_arg_base_type", "kernel_arg_access_qual"]
            .map(|it| module.attached(kernel, it));
        for (param, (base_type, access)) in params.iter_mut().zip(base_types.iter().zip(accesses)) {
            if let Some(element) = Element::of_image(base_type) {
                (param.kind, param.element) = (ParamKind::Image, element);
                param.read_only = access == "read_only";
            } else if base_type == "sampler_t" {
                param.kind = ParamKind::Sampler;
            }
        }
        Ok(Entry { name: kernel.name(), signature: Signature::Known(params) })
    };
    module.kernels.iter().map(entry).collect()
}

/// As [`entries`], for a processor that faults on a misaligned access. Each buffer parameter records
/// the alignment that the kernel's body assumes, so that a launch can check it.
pub fn entries_with_alignment(module: &Module<'_>) -> Result<Vec<Entry>> {
    let mut entries = entries(module)?;
    alignment::require(&mut entries, module.text, 1, LOCAL_ALIGNMENT.into());
    Ok(entries)
}

/// The parameters as a lowering sees them. To a lowering, images and samplers are the plain values
/// that `images` made of them.
pub fn params(module: &Module<'_>, kernel: &Kernel<'_>) -> Result<Vec<Param>> {
    let lists = ["name", "addr_space", "type", "base_type", "type_qual"];
    let lists = lists.map(|list| module.attached(kernel, &format!("kernel_arg_{list}")));
    if lists.iter().any(|list| list.len() != kernel.parameters.len()) {
        return Err(unexpected(kernel.trailer));
    }
    let param = |(index, text): (usize, &&str)| {
        let [name, address_space, declared, base_type, qualifiers] =
            [0, 1, 2, 3, 4].map(|list| &*lists[list][index]);
        if qualifiers.contains("pipe") || base_type == "queue_t" {
            bail!(
                Compile,
                "parameter {name} of kernel {:?} is a pipe or a queue, which this device does not have",
                kernel.name()
            );
        }
        let by_value = types::attribute(text, "byval").or(types::attribute(text, "byref"));
        let ty = module.types.parse(by_value.map_or_else(|| types::first(text), Ok)?)?;
        let stated_alignment = types::stated_alignment(text);
        let (kind, size, alignment) = match (address_space, base_type) {
            _ if Element::of_image(base_type).is_some() => (ParamKind::Bytes, ty.size(), 1),
            // The address spaces are 1 for `__global`, 2 for `__constant` and 3 for `__local`.
            ("1" | "2", _) => (ParamKind::Buffer, 8, stated_alignment.unwrap_or(1)),
            ("3", _) => (ParamKind::Local, 8, 1),
            (_, "char" | "short" | "int" | "long") => (ParamKind::Signed, ty.size(), 1),
            (_, "uchar" | "ushort" | "uint" | "ulong") => (ParamKind::Unsigned, ty.size(), 1),
            (_, "half" | "float" | "double") => (ParamKind::Float, ty.size(), 1),
            // An enum. Its base type may be only the name of a typedef, so test the IR's type.
            _ if by_value.is_none()
                && matches!(types::first(text)?, "i8" | "i16" | "i32" | "i64") =>
            {
                (ParamKind::Integer, ty.size(), 1)
            }
            _ => (ParamKind::Bytes, ty.size(), stated_alignment.unwrap_or(ty.alignment())),
        };
        if !(1..=Param::MAX_SIZE.into()).contains(&size) {
            bail!(
                Compile,
                "parameter {name} of kernel {:?} has {size} bytes; the limit is 1 to 32,768",
                kernel.name()
            );
        }
        let read_only =
            kind == ParamKind::Buffer && (address_space == "2" || qualifiers.contains("const"));
        let type_name =
            format!("{}{}", if read_only { "const " } else { "" }, declared.replace('*', " *"));
        let element = match base_type.strip_suffix('*') {
            // An enum's size depends on the target, and equals its alignment.
            Some(pointee) if pointee.starts_with("enum ") => {
                Element::new(Element::INTEGER, alignment)
            }
            Some(pointee) => Element::of_opencl(pointee).unwrap_or(Element::ANY),
            None => Element::UNRECORDED,
        };
        Ok(Param {
            element,
            name: name.into(),
            type_name,
            alignment: alignment as u32,
            read_only,
            ..Param::unnamed(kind, size as u32)
        })
    };
    kernel.parameters.iter().enumerate().map(param).collect()
}
