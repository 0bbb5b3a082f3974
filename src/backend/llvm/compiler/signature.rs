//! Builds a signature from the helper's description of an IR function.

use crate::compile::encoding::Reader;
use crate::compile::signature::{Dialect, Element};
use crate::compile::{Param, ParamKind, Signature};
use crate::error::Result;

/// A function as `helper/describe.c` writes it. Types are spelled as in IR.
pub struct Function {
    pub name: String,
    /// LLVM's number for the function's calling convention.
    pub convention: u32,
    variadic: bool,
    result: String,
    parameters: Vec<Parameter>,
}

struct Parameter {
    name: String,
    type_name: String,
    alignment: u64,
    attributes: Vec<String>,
}

/// Reads a string lossily, because a name in IR may hold any bytes.
fn text(reader: &mut Reader<'_>) -> Result<String> {
    Ok(String::from_utf8_lossy(reader.bytes()?).into())
}

/// The kind and size of a type that is passed in one register.
fn classify(type_name: &str) -> Option<(ParamKind, u32)> {
    Some(match type_name {
        // Address spaces 1 and 4 are a GPU's global and constant memory.
        "ptr" | "ptr addrspace(1)" | "ptr addrspace(4)" => (ParamKind::Buffer, 8),
        "i1" => (ParamKind::Unsigned, 1),
        "i8" => (ParamKind::Integer, 1),
        "i16" => (ParamKind::Integer, 2),
        "i32" => (ParamKind::Integer, 4),
        "i64" => (ParamKind::Integer, 8),
        "half" | "bfloat" => (ParamKind::Float, 2),
        "float" => (ParamKind::Float, 4),
        "double" => (ParamKind::Float, 8),
        _ => return None,
    })
}

impl Function {
    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self {
            // A leading `\\01` tells LLVM not to mangle the name, and is not part of the symbol.
            name: text(reader)?.trim_start_matches('\u{1}').into(),
            convention: reader.u32()?,
            variadic: reader.u32()? != 0,
            result: text(reader)?,
            parameters: reader.list(Parameter::read)?,
        })
    }

    pub fn signature(&self) -> Signature {
        let params = if self.variadic {
            Err("it is variadic".into())
        } else if self.result != "void" && classify(&self.result).is_none() {
            // Such a result may be written through a hidden first parameter.
            Err(format!("it returns `{}`; write results to a buffer", self.result))
        } else {
            self.parameters
                .iter()
                .enumerate()
                .map(|(index, parameter)| parameter.to_param(index))
                .collect()
        };
        params.map_or_else(Signature::Unsupported, Signature::Known)
    }
}

impl Parameter {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self {
            name: text(reader)?,
            type_name: text(reader)?,
            alignment: reader.u64()?,
            attributes: reader.list(text)?,
        })
    }

    fn to_param(&self, index: usize) -> Result<Param, String> {
        let refuse = |what: &str| {
            format!("parameter {index} is `{what}`; pass only plain pointers, integers and floats")
        };
        let (kind, size) = classify(&self.type_name).ok_or_else(|| refuse(&self.type_name))?;
        let mut param = Param {
            name: self.name.clone(),
            type_name: self.type_name.clone(),
            alignment: self.alignment.min(1 << 31) as u32,
            ..Param::unnamed(kind, size)
        };
        for attribute in &self.attributes {
            match attribute.as_str() {
                "signext" if kind == ParamKind::Integer => param.kind = ParamKind::Signed,
                "zeroext" => param.kind = ParamKind::Unsigned,
                "readonly" | "readnone" => param.read_only = true,
                other => return Err(refuse(&format!("{} {other}", self.type_name))),
            }
        }
        Ok(Param { element: Element::implied(&param, Dialect::C64), ..param })
    }
}
