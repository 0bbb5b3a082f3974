//! Parses the build options of OpenCL C.

use std::ffi::OsString;

use super::library;
use crate::error::{Result, bail, error};

/// Options that take a value, either attached or as the next argument.
const VALUE_OPTIONS: [&str; 5] = ["-D", "-U", "-I", "-iquote", "-isystem"];

/// Options that ask for what is always so, or that permit something of which libtgrt makes no use.
const WITHOUT_EFFECT: [&str; 5] = [
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-no-subgroup-ifp",
    "-cl-strict-aliasing",
    "-g",
];

/// Each value of `-cl-std`, with its `__OPENCL_C_VERSION__`.
const VERSIONS: [(&str, u32); 5] =
    [("CL1.0", 100), ("CL1.1", 110), ("CL1.2", 120), ("CL2.0", 200), ("CL3.0", 300)];

/// The liberties that the options allow with floating-point arithmetic.
#[derive(Clone, Copy, Default)]
pub struct Math {
    /// A product and a sum may be fused, even in different statements.
    pub contract: bool,
    pub no_signed_zeros: bool,
    /// No operand or result is a NaN or an infinity.
    pub finite: bool,
    /// Operations may be reordered, and built-in functions have the relaxed accuracy bounds.
    pub relaxed: bool,
}

pub struct Options {
    /// The value of `__OPENCL_C_VERSION__`.
    pub version: u32,
    pub math: Math,
    pub has_single_precision_constants: bool,
    /// The number of work-items to run as SIMD lanes, if the options choose it.
    pub vector_width: Option<u32>,
    /// The options that clang receives.
    pub forwarded: Vec<OsString>,
    /// The names of the macros that `-D` defines.
    pub macros: Vec<String>,
}

impl Options {
    pub fn parse(flags: &[OsString]) -> Result<Self> {
        let mut options = Self {
            version: 120,
            math: Math::default(),
            has_single_precision_constants: false,
            vector_width: None,
            forwarded: Vec::new(),
            macros: Vec::new(),
        };
        let is_optimised = !flags.iter().any(|flag| flag == "-cl-opt-disable");
        let mut flags = flags.iter();
        while let Some(flag) = flags.next() {
            let text = flag.to_string_lossy();
            let Some(option) = VALUE_OPTIONS.into_iter().find(|option| text.starts_with(option))
            else {
                options.switch_on(&text)?;
                continue;
            };
            let value = match flag.as_encoded_bytes()[option.len()..].trim_ascii_start() {
                b"" => flags
                    .next()
                    // Given an empty value, clang would take the next option as the value.
                    .filter(|value| !value.is_empty())
                    .ok_or_else(|| error!(InvalidArgument, "{option} lacks its value"))?
                    .as_os_str(),
                attached => crate::os::text::from_bytes(attached),
            };
            if option == "-D" {
                let definition = value.to_string_lossy();
                options.macros.extend(library::words(&definition).next().map(String::from));
            }
            options.forwarded.push([option.as_ref(), value].into_iter().collect());
        }
        Ok(Self { math: if is_optimised { options.math } else { Math::default() }, ..options })
    }

    /// Applies an option that has no separate value.
    fn switch_on(&mut self, flag: &str) -> Result<()> {
        let standard = flag.strip_prefix("-cl-std=").unwrap_or_default();
        if let Some((_, version)) = VERSIONS.iter().find(|it| it.0.eq_ignore_ascii_case(standard)) {
            self.version = *version;
            return Ok(());
        }
        match flag {
            _ if flag.contains(char::is_whitespace) => {
                bail!(InvalidArgument, "the flag {flag:?} has a space; give one word for each flag")
            }
            "-fno-vectorize" | "-cl-opt-disable" => self.vector_width = Some(1),
            _ if flag.starts_with("-fvectorize-width=") => {
                let width = flag.split_once('=').and_then(|(_, width)| width.parse().ok());
                self.vector_width = width.filter(|it: &u32| it.is_power_of_two() && *it <= 64);
                if self.vector_width.is_none() {
                    bail!(
                        InvalidArgument,
                        "the width in {flag:?} must be a power of two, up to 64"
                    );
                }
            }
            "-cl-mad-enable" => self.math.contract = true,
            "-cl-no-signed-zeros" => self.math.no_signed_zeros = true,
            "-cl-finite-math-only" => self.math.finite = true,
            "-cl-unsafe-math-optimizations" => {
                self.math =
                    Math { contract: true, no_signed_zeros: true, relaxed: true, ..self.math };
            }
            "-cl-fast-relaxed-math" => {
                self.math =
                    Math { contract: true, no_signed_zeros: true, finite: true, relaxed: true };
                self.forwarded.push("-D__FAST_RELAXED_MATH__=1".into());
            }
            "-cl-single-precision-constant" => {
                self.has_single_precision_constants = true;
                self.forwarded.push(flag.into());
            }
            "-w" | "-cl-uniform-work-group-size" => self.forwarded.push(flag.into()),
            _ if flag.starts_with("-W") && !flag.contains(',') => {
                self.forwarded.push(flag.into());
            }
            // The CPU's lowering reads this. Other processors may ignore it, and do.
            "-cl-denorms-are-zero" => {}
            _ if WITHOUT_EFFECT.contains(&flag) => {}
            _ => bail!(
                Compile,
                "the option {flag:?} is not supported; this device takes the standard build options of OpenCL C 1.0 to 3.0"
            ),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_value_does_not_swallow_the_next_option() {
        let error = Options::parse(&["-I", "", "-DWIDE"].map(Into::into)).err().unwrap();
        assert_eq!(error.to_string(), "-I lacks its value");
    }
}
