//! Turns a kernel into the function that runs one work-item. Its variables, and the ids and sizes
//! that it asks for, become parameters.

use std::collections::HashMap;

use super::atomics;
use crate::compile::portable::ir::{self, Kernel, Module};
use crate::compile::portable::ssa::{Binary, Constant, Function, I8, I64, Op, Parser, Type, Value};
use crate::compile::portable::vectorise::{self, ACTIVE_LANES, LANE, Scalar};
use crate::compile::portable::{signature, types};
use crate::compile::{Param, ParamKind};
use crate::error::Result;

/// The parameter that numbers the work-items of a group through all its axes.
pub const LINEAR_ID: &str = "linear_id";

pub struct Body {
    function: Function,
    pub arguments: Vec<Argument>,
    /// The `__local` variables, of which each group has one copy.
    pub locals: Vec<Variable>,
    /// The private variables, of which each work-item has one copy.
    pub privates: Vec<Variable>,
}

pub struct Argument {
    pub name: String,
    pub ty: Type,
    pub param: Param,
    pub is_restrict: bool,
    /// Whether the argument is a pointer to a by-value struct.
    pub is_indirect: bool,
}

pub struct Variable {
    pub name: String,
    /// A multiple of the alignment.
    pub size: u64,
    pub alignment: u64,
}

/// Whether the parameter `name` of a version's function differs between the chunks of a group.
pub fn varies(name: &str) -> bool {
    ["local_id_", "global_id_", "private", LINEAR_ID, ACTIVE_LANES]
        .iter()
        .any(|it| name.starts_with(it))
}

/// The name that a word of the geometry has when the first axis is exchanged with `axis`.
pub fn exchanged(name: &str, axis: usize) -> String {
    match name.rsplit_once('_').and_then(|(stem, own)| Some((stem, own.parse().ok()?))) {
        Some((stem, 0)) => format!("{stem}_{axis}"),
        Some((stem, own)) if axis == own => format!("{stem}_0"),
        _ => name.into(),
    }
}

/// Whether `function` asks for an id along the second axis.
pub fn uses_rows(function: &Function) -> bool {
    function.has_parameter("local_id_1") || function.has_parameter("global_id_1")
}

/// If `line` defines a `__local` variable, returns its name, and the text from its type on.
pub fn local_variable(line: &str) -> Option<(&str, &str)> {
    let (name, ..) = ir::variable(line).filter(|&(.., is_local)| is_local)?;
    Some((name, line.split_once(" global ")?.1))
}

/// Adds a variable to `list`, and returns the parameter that is its address.
fn add_variable(
    function: &mut Function,
    list: &mut Vec<Variable>,
    kind: &str,
    size: u64,
    alignment: u64,
) -> Value {
    let name = format!("{kind}{}", list.len());
    let address = function.parameter(&function.pointer.clone(), &name);
    // Interleaving a private array needs a whole number of 8-byte pieces.
    list.push(Variable {
        name,
        size: size.next_multiple_of(alignment.max(if kind == "private" { 8 } else { 1 })),
        alignment,
    });
    address
}

impl Body {
    pub fn new(module: &Module<'_>, parser: &Parser<'_>, kernel: &Kernel<'_>) -> Result<Self> {
        let (function, (arguments, locals, privates)) =
            (parser.kernel(kernel)?, Default::default());
        let mut body = Self { function, arguments, locals, privates };
        body.function.make_reducible();
        body.take_locals(module)?;
        body.take_arguments(module, kernel, signature::params(module, kernel)?)?;
        body.function.rewrite(|function, value| {
            match (&function[value].op, function[value].placeholder()) {
                (&Op::Alloca { size, alignment }, _) => {
                    Some(add_variable(function, &mut body.privates, "private", size, alignment))
                }
                (_, Some("fence")) => {
                    Some(function.emit(Type::Void, Op::Fence("seq_cst".into()), &[]))
                }
                (_, Some("sub_group_local_id")) => Some(function.parameter(&I64, LANE)),
                (_, Some(name)) if function[value].ty == I64 && !name.starts_with("sub_group_") => {
                    let name = String::from(name);
                    Some(function.parameter(&I64, &name))
                }
                _ => None,
            }
        });
        let unshared =
            [body.local_pointers(), body.private_pointers().iter().map(|it| it.0).collect()]
                .concat();
        atomics::mark_unshared(&mut body.function, &unshared);
        Ok(body)
    }

    fn take_locals(&mut self, module: &Module<'_>) -> Result<()> {
        let definitions: HashMap<_, _> =
            module.rest.iter().filter_map(|line| local_variable(line)).collect();
        let (function, mut replacements) = (&mut self.function, HashMap::new());
        for operand in
            Vec::from_iter(function.instructions().flat_map(|it| &function[it].operands).copied())
        {
            if let Some(Constant::Symbol(symbol)) = function.as_constant(operand)
                && let Some(definition) =
                    definitions.get(&**symbol).filter(|_| !replacements.contains_key(&operand))
            {
                let (size, alignment) = (
                    module.types.parse(definition)?.size(),
                    types::stated_alignment(definition).unwrap_or(1),
                );
                replacements.insert(
                    operand,
                    add_variable(function, &mut self.locals, "local", size, alignment.max(1)),
                );
            }
        }
        function.substitute(&replacements);
        Ok(())
    }

    fn take_arguments(
        &mut self,
        module: &Module<'_>,
        kernel: &Kernel<'_>,
        params: Vec<Param>,
    ) -> Result<()> {
        for (index, (text, param)) in kernel.parameters.iter().zip(params).enumerate() {
            let (name, ty, words) =
                (format!("argument{index}"), module.types.parse(text)?, ir::split(text, ' '));
            let is_indirect = types::attribute(text, "byval").is_some();
            if is_indirect && !words.contains(&"readonly") {
                // The kernel may modify the struct, so each work-item needs a private copy.
                let function = &mut self.function;
                let original = function.parameter(&ty, &name);
                let copy = add_variable(
                    function,
                    &mut self.privates,
                    "private",
                    param.size.into(),
                    param.alignment.into(),
                );
                function.substitute(&HashMap::from([(original, copy)]));
                function.at_start(|function| {
                    function.copy(copy, original, param.size, param.alignment)
                });
            }
            let is_restrict = param.kind == ParamKind::Buffer && words.contains(&"noalias");
            self.arguments.push(Argument { name, ty, param, is_restrict, is_indirect });
        }
        Ok(())
    }

    fn pointer(&mut self, name: &str) -> Value {
        self.function.parameter(&self.function.pointer.clone(), name)
    }

    fn local_pointers(&mut self) -> Vec<Value> {
        let arguments =
            self.arguments.iter().filter(|it| it.param.kind == ParamKind::Local).map(|it| &it.name);
        let names = Vec::from_iter(arguments.chain(self.locals.iter().map(|it| &it.name)).cloned());
        names.iter().map(|name| self.pointer(name)).collect()
    }

    fn private_pointers(&mut self) -> Vec<(Value, u64)> {
        let variables = Vec::from_iter(self.privates.iter().map(|it| (it.name.clone(), it.size)));
        variables.iter().map(|(name, size)| (self.pointer(name), *size)).collect()
    }

    /// Exchanges the first axis with the one that suits the lanes best, and returns that one. The
    /// kernel must not ask about its group.
    pub fn put_best_axis_first(&mut self, width: u32) -> usize {
        let function = &mut self.function;
        let ids = [0, 1, 2].map(|axis| function.parameter(&I64, &format!("global_id_{axis}")));
        let axis = vectorise::best_axis(function, ids, width);
        for user in Vec::from_iter(function.instructions().filter(|_| axis != 0)) {
            for index in 0..function[user].operands.len() {
                let operand = function[user].operands[index];
                if let Some(name) = function.as_parameter(operand).map(|name| exchanged(name, axis))
                {
                    function[user].operands[index] =
                        function.parameter(&function.ty(operand), &name);
                }
            }
        }
        axis
    }

    /// The function for sub-groups of `size` work-items, whose lanes lie along the first axis.
    pub fn scalar(&mut self, size: u32) -> Scalar {
        let (locals, privates) = (self.local_pointers(), self.private_pointers());
        let mut function = self.function.clone();
        function.rewrite(|function, value| {
            let first = function[value].operands.first().copied();
            match function[value].placeholder()? {
                "sub_group_size" => Some(function.int(&I64, size)),
                "sub_group_barrier" if size == 1 => Some(function.poison(&I8)),
                "sub_group_shuffle" if size == 1 => first,
                "sub_group_ballot" if size == 1 => {
                    let is_set = function.compare_with("ne", first?, 0);
                    Some(function.resize(is_set, 64, false))
                }
                _ => None,
            }
        });
        if size == 1 {
            let replacement = (function.parameter(&I64, LANE), function.int(&I64, 0));
            function.substitute(&HashMap::from([replacement]));
        }
        function.simplify();
        let ids = ["local_id_0", "global_id_0"].map(|name| function.parameter(&I64, name)).into();
        Scalar { function, ids, privates, locals }
    }
}

/// Makes the lanes follow [`LINEAR_ID`], so that one vector may span several rows of a group.
pub fn flattened(scalar: &Scalar) -> Scalar {
    let mut scalar = scalar.clone();
    let (function, mut replacements) = (&mut scalar.function, HashMap::new());
    let linear = function.parameter(&I64, LINEAR_ID);
    function.at_start(|function| {
        let mut rest = function.resize(linear, 32, false);
        for axis in 0..3 {
            let [size, first, local, global] = ["local_size", "first_id", "local_id", "global_id"]
                .map(|name| function.parameter(&I64, &format!("{name}_{axis}")));
            let size = function.resize(size, 32, false);
            let id = if axis < 2 { function.binary(Binary::URem, rest, size) } else { rest };
            rest = function.binary(Binary::UDiv, rest, size);
            let id = function.resize(id, 64, false);
            replacements.extend([(local, id), (global, function.binary(Binary::Add, first, id))]);
        }
    });
    function.substitute(&replacements);
    Scalar { ids: vec![linear], ..scalar }
}
