//! Lowers OpenCL C kernels for a GPU, where work-items are hardware threads. Each vendor's lowering
//! supplies a [`Dialect`].
//!
//! The lowered kernel takes each argument as whole 64-bit words, followed by the words of a
//! [`Geometry`] whose `group_id` is the launch's first group. Using words means that libtgrt
//! decides the layout; drivers differ in how they align a type such as `double16`.

use super::sub_groups::Warp;
use crate::compile::portable::ir::{self, Block, Instruction, Kernel, Module, emit, unexpected};
use crate::compile::portable::{Geometry, GroupInfo, LOCAL_ALIGNMENT, signature, types};
use crate::compile::{Param, ParamKind};
use crate::error::Result;

/// The pieces of IR that differ between LLVM's GPU back ends.
pub struct Dialect {
    /// The calling convention of a kernel.
    pub convention: &'static str,
    /// The intrinsics that read the local id and the group id, without the `.x`, `.y` or `.z`.
    pub local_id: &'static str,
    pub group_id: &'static str,
    pub barrier: &'static str,
    pub fence: &'static str,
    /// Declarations of the intrinsics that `barrier` and `fence` call.
    pub declarations: &'static str,
    pub warp: Warp,
    /// How a struct is passed by value: the pointer type, and the attribute (`byval` or `byref`).
    pub struct_passing: (&'static str, &'static str),
    /// Returns the attributes that follow a kernel's parameters, and any lines that follow its
    /// body. It receives the kernel's symbol, an unused metadata number, and its properties.
    pub annotate: fn(&str, usize, &GroupInfo) -> [String; 2],
}

const AXES: [char; 3] = ['x', 'y', 'z'];
/// The first metadata number to use, far above clang's own.
const FIRST_NODE: usize = 90_000_000;

/// Returns the IR of the whole module, and the work-group properties of each kernel.
pub fn lower(module: &Module<'_>, dialect: &Dialect) -> Result<(String, Vec<GroupInfo>)> {
    let mut lines: Vec<String> = module.rest.iter().map(|&line| line.into()).collect();
    lines.extend([dialect.declarations.into(), dialect.warp.functions(module)]);
    lines.push(format!(
        "@__tgrt_locals = external addrspace(3) global [0 x i8], align {LOCAL_ALIGNMENT}"
    ));
    for register in [dialect.local_id, dialect.group_id] {
        lines.extend(AXES.map(|axis| format!("declare i32 @{register}.{axis}()")));
    }
    let mut group_infos = Vec::new();
    for (kernel, node) in module.kernels.iter().zip(FIRST_NODE..) {
        let sub_group_size = dialect.warp.sub_group_size(module, kernel)?;
        let group_info = GroupInfo { sub_group_size, ..GroupInfo::new(module, kernel) };
        let mut writer = Writer { dialect, parameters: Vec::new(), lines: Vec::new() };
        writer.arguments(kernel, &signature::params(module, kernel)?)?;
        writer.geometry(&group_info);
        writer.body(&dialect.warp.lower(kernel, sub_group_size)?, group_info.ignores_groups)?;
        let [trailer, after] = (dialect.annotate)(kernel.symbol, node, &group_info);
        // Drop clang's attributes. They claim that the kernel reads no id registers, which is no
        // longer true.
        lines.push(format!(
            "define {} void @{}({}) convergent nounwind {trailer} {{\n  {}\n}}\n{after}",
            dialect.convention,
            kernel.symbol,
            writer.parameters.join(", "),
            writer.lines.join("\n  "),
        ));
        group_infos.push(group_info);
    }
    Ok((lines.join("\n"), group_infos))
}

/// Collects the parameters and the IR of one lowered kernel.
struct Writer<'a> {
    dialect: &'a Dialect,
    parameters: Vec<String>,
    lines: Vec<String>,
}

impl Writer<'_> {
    /// Adds the kernel's own parameters, and defines each one's value as `%vN`.
    fn arguments(&mut self, kernel: &Kernel<'_>, params: &[Param]) -> Result<()> {
        let mut locals_end = String::from("0");
        for (id, (text, param)) in kernel.parameters.iter().zip(params).enumerate() {
            match param.kind {
                ParamKind::Buffer => self.parameters.push(format!("{text} %v{id}")),
                ParamKind::Bytes => self.bytes_argument(id, text, param)?,
                ParamKind::Local => {
                    let (padding, mask) = (LOCAL_ALIGNMENT - 1, -i64::from(LOCAL_ALIGNMENT));
                    self.parameters.push(format!("i64 %word{id}"));
                    emit!(
                        self,
                        "%v{id} = getelementptr i8, ptr addrspace(3) @__tgrt_locals, i64 {locals_end}",
                        "%argument{id}.bytes = add i64 %word{id}, 0",
                        "%padded{id} = add i64 %word{id}, {padding}",
                        "%size{id} = and i64 %padded{id}, {mask}",
                        "%end{id} = add i64 {locals_end}, %size{id}",
                    );
                    locals_end = format!("%end{id}");
                }
                _ => {
                    let (type_name, bits) = (types::first(text)?, 8 * param.size);
                    let cast = if bits < 64 { "trunc" } else { "bitcast" };
                    self.parameters.push(format!("i64 %word{id}"));
                    emit!(
                        self,
                        "%bits{id} = {cast} i64 %word{id} to i{bits}",
                        "%v{id} = bitcast i{bits} %bits{id} to {type_name}",
                    );
                }
            }
        }
        Ok(())
    }

    /// Adds a struct or vector parameter.
    fn bytes_argument(&mut self, id: usize, text: &str, param: &Param) -> Result<()> {
        let ((pointer, attribute), alignment) = (self.dialect.struct_passing, param.alignment);
        let words = format!("[{} x i64]", param.size.div_ceil(8));
        self.parameters.push(format!("{pointer} {attribute}({words}) align 8 %words{id}"));
        if types::attribute(text, attribute).is_none() {
            let space = types::attribute(text, "addrspace");
            let space = space.map(|space| format!(" addrspace({space})")).unwrap_or_default();
            let type_name = types::first(text)?;
            emit!(self, "%v{id} = load {type_name}{space}, {pointer} %words{id}, align 8");
        } else if alignment > 8 && attribute == "byval" {
            emit!(
                self,
                "%v{id} = alloca {words}, align {alignment}",
                "%copy{id} = load {words}, ptr %words{id}, align 8",
                "store {words} %copy{id}, ptr %v{id}, align {alignment}",
            );
        } else {
            emit!(self, "%v{id} = getelementptr i8, {pointer} %words{id}, i64 0");
        }
        Ok(())
    }

    /// Adds the geometry's parameters, and defines one value for each placeholder, under its name.
    fn geometry(&mut self, group_info: &GroupInfo) {
        // Words that always fit in 32 bits are passed so, which leaves more room for arguments.
        for name in Geometry::NAMES {
            if name.starts_with("global_") || name == "print_buffer" {
                self.parameters.push(format!("i64 %{name}"));
            } else {
                self.parameters.push(format!("i32 %narrow_{name}"));
                emit!(self, "%given_{name} = zext i32 %narrow_{name} to i64");
            }
        }
        emit!(self, "%work_dim = add i64 %given_work_dim, 0");
        let Dialect { local_id, group_id, .. } = self.dialect;
        let may_be_partial = group_info.allows_non_uniform;
        for (n, axis) in AXES.into_iter().enumerate() {
            let full = format!("%local_size_enqueued_{n}");
            match group_info.required_local {
                Some(sizes) => self.lines.push(format!("{full} = add i64 {}, 0", sizes[n])),
                // The mask changes no value. It lets LLVM use narrower arithmetic.
                None => emit!(self, "{full} = and i64 %given_local_size_enqueued_{n}, 65535"),
            }
            emit!(
                self,
                "%num_groups_{n} = add i64 %given_num_groups_{n}, 0",
                "%item_{n} = call i32 @{local_id}.{axis}()",
                "%local_id_{n} = zext i32 %item_{n} to i64",
                "%group_{n} = call i32 @{group_id}.{axis}()",
                "%wide_group_{n} = zext i32 %group_{n} to i64",
                "%group_id_{n} = add nuw nsw i64 %given_group_id_{n}, %wide_group_{n}",
                "%first_{n} = mul nuw nsw i64 %group_id_{n}, {full}",
                "%position_{n} = add nuw nsw i64 %first_{n}, %local_id_{n}",
                "%global_id_{n} = add i64 %global_offset_{n}, %position_{n}",
                "%left_{n} = sub i64 %global_size_{n}, %first_{n}",
                "%is_short_{n} = icmp ult i64 %left_{n}, {full}",
                "%is_partial_{n} = and i1 %is_short_{n}, {may_be_partial}",
                "%local_size_{n} = select i1 %is_partial_{n}, i64 %left_{n}, i64 {full}",
            );
        }
    }

    /// Writes the kernel's code. If the last groups `may_be_partial`, work-items outside the grid
    /// return at once.
    fn body(&mut self, blocks: &[Block], may_be_partial: bool) -> Result<()> {
        // An `alloca` gets a fixed stack slot only if it is in the entry block.
        let is_variable = |instruction: &&Instruction| instruction.opcode() == "alloca";
        let all = blocks.iter().flat_map(|block| &block.instructions);
        all.filter(is_variable).try_for_each(|each| self.instruction(each))?;
        let start = blocks[0].label;
        if may_be_partial {
            for n in 0..3 {
                emit!(self, "%within_{n} = icmp ult i64 %position_{n}, %global_size_{n}");
            }
            emit!(
                self,
                "%within_plane = and i1 %within_0, %within_1",
                "%within = and i1 %within_plane, %within_2",
                "br i1 %within, label %v{start}, label %beyond",
                "beyond:",
                "ret void",
            );
        } else {
            emit!(self, "br label %v{start}");
        }
        for block in blocks {
            self.lines.push(format!("v{}:", block.label));
            let mut rest = block.instructions.iter().filter(|each| !is_variable(each));
            rest.try_for_each(|each| self.instruction(each))?;
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let text = match (instruction.placeholder(), instruction.result) {
            (Some("barrier"), _) => self.dialect.barrier.into(),
            (Some("fence"), _) => self.dialect.fence.into(),
            (Some(name), Some(_)) => format!("add i64 %{name}, 0"),
            (Some(_), None) => return Err(unexpected(&instruction.text)),
            (None, _) => ir::renamed(&instruction.text, |id| format!("%v{id}")),
        };
        let result = instruction.result.map(|id| format!("%v{id} = ")).unwrap_or_default();
        self.lines.push(result + &text);
        Ok(())
    }
}
