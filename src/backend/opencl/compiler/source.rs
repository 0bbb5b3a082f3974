//! Turns the user's source and flags into the text and the option string that a driver takes.

use std::ffi::CString;

use opencl3::program::create_program_with_source;

use crate::backend::opencl::context::Context;
use crate::backend::opencl::object::{Object, OwnedProgram};
use crate::backend::opencl::program::build;
use crate::compile::CompileOptions;
use crate::compile::source::without_splices;
use crate::error::{Result, bail, error};

/// The prefixes of the environment variables from which drivers read more options.
pub const DRIVER_VARIABLES: [&str; 6] =
    ["POCL_", "OCLGRIND_", "AMD_OCL_", "RUSTICL_", "IGC_", "CL_CONFIG_"];

/// Source and options, as a driver takes them.
pub struct Source {
    pub text: String,
    pub options: CString,
}

impl Source {
    pub fn new(source: &[u8], options: &CompileOptions) -> Result<Self> {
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
            // Drivers split the option string by differing rules. So a definition that contains
            // spaces, quotes or backslashes becomes a `#define` in the source.
            match option {
                _ if value.is_empty() || value.contains(['\n', '\r']) => {
                    bail!(
                        InvalidArgument,
                        "the flag {flag:?} has no value, or contains a line break"
                    )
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

    /// Whether the result depends only on the text and the options, and so can be cached. A driver
    /// does not report which files it reads, so this is false if any word could read a file or the
    /// date, even in a comment.
    pub fn is_self_contained(&self) -> bool {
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
        let text = without_splices(&self.text) + &options;
        // Splitting at underscores finds `__has_include` and `__TIME__`, but not "embedding".
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
        options.split_whitespace().all(is_plain) && !words.any(|word| WORDS.contains(&word))
    }

    /// Builds the source with `epilogue` appended.
    pub fn build(&self, context: &Context, epilogue: &str) -> Result<OwnedProgram> {
        let created =
            create_program_with_source(context.raw.raw(), &[&(self.text.clone() + epilogue)]);
        // SAFETY: the call returns a new reference.
        let program = unsafe { Object::created(created, "clCreateProgramWithSource") }?;
        build(context, program, Some(&self.options))
    }
}
