//! Building programs from source, through the cache, and from the binaries that it keeps.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS};
use opencl3::program::{self as programs, *};

use super::driver::{self, Checked, Object, OwnedProgram};
use super::entry::enter;
use super::{Context, kernel, signature};
use crate::backend::{self, Module};
use crate::compile::cache::{self, Key};
use crate::compile::{self, Binary, CompileOptions, Format, Language, Param};
use crate::error::{Result, bail, error};
use crate::log::log;

/// The starts of the variables through which drivers take further options.
const DRIVER_VARIABLES: [&str; 6] =
    ["POCL_", "OCLGRIND_", "AMD_OCL_", "RUSTICL_", "IGC_", "CL_CONFIG_"];

/// Source and options, as a driver takes them.
pub struct Source {
    text: String,
    options: CString,
}

impl Source {
    fn new(source: &[u8], options: &CompileOptions) -> Result<Self> {
        let (mut text, mut words) = (String::new(), vec!["-cl-kernel-arg-info".to_owned()]);
        let mut flags = options.flags.iter().map(|flag| {
            flag.to_str().ok_or_else(|| error!(InvalidArgument, "the flag {flag:?} is not UTF-8"))
        });
        while let Some(flag) = flags.next().transpose()? {
            let (option, value) = match flag.split_at_checked(2) {
                Some((option @ ("-D" | "-I"), "")) => {
                    (option, flags.next().transpose()?.unwrap_or_default())
                }
                Some((option @ ("-D" | "-I"), value)) => (option, value),
                _ => ("", flag),
            };
            // A driver splits one string by rules of its own, so awkward definitions go in the source.
            match option {
                _ if value.is_empty() || value.contains(['\n', '\r']) => {
                    bail!(InvalidArgument, "the flag {flag:?} has no value, or a line break")
                }
                "-D" if value.contains(|c: char| c.is_whitespace() || "\"'\\".contains(c)) => {
                    text += &value.split_once('=').map_or_else(
                        || format!("#define {value} 1\n"),
                        |(name, value)| format!("#define {name} {value}\n"),
                    )
                }
                "-I" if value.contains(char::is_whitespace) && !value.contains('"') => {
                    words.push(format!("-I \"{value}\""))
                }
                _ if value.contains(|c: char| c.is_whitespace() || c == '"') => bail!(
                    InvalidArgument,
                    "OpenCL cannot take a space or a quote in the flag {flag:?}; give one word for each flag"
                ),
                _ => words.push(format!("{option}{value}")),
            }
        }
        // Bytes that are not UTF-8 can only be in comments, so replacing them changes nothing.
        let restart = if text.is_empty() { "" } else { "#line 1\n" };
        text += &format!("{restart}{}\n", String::from_utf8_lossy(source));
        Ok(Self {
            text,
            options: CString::new(words.join(" "))
                .map_err(|_| error!(InvalidArgument, "a flag contains a NUL"))?,
        })
    }

    /// Whether the text and the options alone decide the result. A driver does not say which files
    /// it reads, so this is false if anything could name one, or the date, even in a comment.
    fn is_self_contained(&self) -> bool {
        const WORDS: [&str; 7] = ["include", "import", "embed", "asm", "DATE", "TIME", "TIMESTAMP"];
        const PLAIN_OPTIONS: [&str; 6] = ["-D", "-U", "-I", "-W", "-w", "-cl-"];
        let is_plain = |word: &str| {
            PLAIN_OPTIONS.iter().any(|start| word.starts_with(start)) && !word.starts_with("-Wp,")
        };
        let mut options = self.options.to_string_lossy().into_owned();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if name.contains("BUILD")
                && DRIVER_VARIABLES.iter().any(|start| name.starts_with(start))
            {
                options += &format!(" {}", value.to_string_lossy());
            }
        }
        let text = self.text.replace("\\\n", "") + &options;
        // Underscores part words, so `__has_include` and `__TIME__` count, and "embedding" does not.
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
        options.split_whitespace().all(is_plain) && !words.any(|word| WORDS.contains(&word))
    }

    /// Builds the source with `epilogue` after it.
    pub fn build(&self, context: &Context, epilogue: &str) -> Result<OwnedProgram> {
        let created =
            create_program_with_source(context.raw.raw(), &[&(self.text.clone() + epilogue)])
                .or_fail("clCreateProgramWithSource")?;
        // SAFETY: the new reference is ours.
        build(context, unsafe { Object::own(created) }, Some(&self.options))
    }
}

/// No `options` means those that a binary was first built with, which an empty string does not.
fn build(context: &Context, program: OwnedProgram, options: Option<&CStr>) -> Result<OwnedProgram> {
    let built = driver::outcome(driver::load()?.clBuildProgram(
        program.raw(),
        1,
        &context.device.0,
        options.map_or(ptr::null(), CStr::as_ptr),
        None,
        ptr::null_mut(),
    ));
    let log = || {
        driver::text(
            &get_program_build_data(program.raw(), context.device.0, CL_PROGRAM_BUILD_LOG)
                .unwrap_or_default(),
        )
    };
    match built {
        Err(CL_BUILD_PROGRAM_FAILURE) => bail!(Compile, "the OpenCL compiler failed:\n{}", log()),
        Err(CL_INVALID_BUILD_OPTIONS) => {
            let options = options.unwrap_or_default();
            bail!(Compile, "the OpenCL compiler refused the flags {options:?}\n{}", log())
        }
        other => other.or_fail("clBuildProgram").map(|()| program),
    }
}

pub fn compile(context: &Context, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let text = compile::prepare(source, options)?;
    if !matches!(options.language, Language::Native | Language::OpenCl) {
        bail!(Unsupported, "{} cannot be compiled for CL; use OpenCL C", options.language);
    }
    let (source, target) = (Source::new(&text, options)?, &context.info.architecture);
    let mut key = Key::new("opencl");
    key.add(target)
        .add(&source.text)
        .add(source.options.as_bytes())
        .add(options.buffer_alignment.to_le_bytes())
        .add_variables(&DRIVER_VARIABLES);
    cache::get_or_make(&key, || {
        let started = std::time::Instant::now();
        let program = source.build(context, "")?;
        let entries = signature::entries(context, &source, &program)?;
        let binary = Binary::new(
            target,
            options.buffer_alignment,
            &entries,
            &[(Format::OpenCl, &code(context, &program)?)],
        )?;
        log!(Info, "compiled {} bytes of OpenCL C in {:.1?}", text.len(), started.elapsed());
        Ok((binary, source.is_self_contained().then(Vec::new)))
    })
}

/// The binary for our device. An adopted context may have others.
fn code(context: &Context, program: &OwnedProgram) -> Result<Vec<u8>> {
    let devices =
        get_program_data(program.raw(), CL_PROGRAM_DEVICES).or_fail("clGetProgramInfo")?;
    let binaries: Vec<Vec<u8>> =
        get_program_info(program.raw(), CL_PROGRAM_BINARIES).or_fail("clGetProgramInfo")?.into();
    let ours = driver::words(&devices)
        .zip(binaries)
        .find(|(device, code)| *device == context.device.0.addr() && !code.is_empty());
    ours.map(|(_, code)| code).ok_or_else(|| {
        error!(Unsupported, "the OpenCL driver built the program, but gives no binary of it")
    })
}

pub struct Program {
    raw: OwnedProgram,
    context: Arc<Context>,
}

impl Program {
    /// The binary has passed its checksum, which matters: drivers crash on a damaged one.
    pub fn load(context: &Arc<Context>, binary: &Binary) -> Result<Self> {
        if binary.target() != context.info.architecture {
            bail!(
                Unsupported,
                "the binary is for {}, but this device is {}; compile it again",
                binary.target(),
                context.info.architecture
            );
        }
        // SAFETY: the device is one of the context's, and the new reference is ours.
        let created = unsafe {
            Object::own(
                programs::create_program_with_binary(
                    context.raw.raw(),
                    &[context.device.0],
                    &[binary.code(Format::OpenCl)?],
                )
                .or_fail("clCreateProgramWithBinary")?,
            )
        };
        Ok(Self { raw: build(context, created, None)?, context: context.clone() })
    }
}

impl Module for Program {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<backend::Kernel> {
        let _inside = enter()?;
        kernel::prepare(&self.context, &self.raw, name, params)
    }
}
