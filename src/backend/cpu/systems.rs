//! What compiling for Windows or macOS needs, besides the flags that select the target.
//!
//! Objects are ELF on every system, so that one loader serves all of them.

use std::ffi::OsString;

use crate::compile::c::{Header, Job};
use crate::compile::target::{Arch, SYSTEM_SECTION};
use crate::compile::toolchain::{self, Toolchain};
use crate::compile::{Target, elf};
use crate::error::{Result, bail};
use crate::os::System;

const HEADERS: [Header; 5] = [
    ("malloc.h", include_str!("include/stdlib.h")),
    ("math.h", include_str!("include/math.h")),
    ("stdio.h", include_str!("include/stdio.h")),
    ("stdlib.h", include_str!("include/stdlib.h")),
    ("string.h", include_str!("include/string.h")),
];

/// Cygwin has the Windows calling convention, with a 64-bit `long`. A freestanding compile keeps
/// `<stdint.h>` from including MinGW's, which assumes 32 bits.
const WIDE_LONG_FLAGS: [&str; 3] =
    ["--target=x86_64-pc-windows-cygnus-elf", "-nostdlibinc", "-ffreestanding"];
/// The C library's `long` still has 32 bits, so its functions for `long long` take over.
const WIDE_LONG_ALIASES: &str = r".set labs, llabs\n.set atol, atoll\n.set strtol, strtoll\n.set strtoul, strtoull\n.set lrint, llrint\n.set lrintf, llrintf\n.set lrintl, llrintl\n.set lround, llround\n.set lroundf, llroundf\n.set lroundl, llroundl\n";

/// C source and its flags, adapted to the target's system.
pub struct Input {
    pub source: Vec<u8>,
    pub flags: Vec<OsString>,
    /// Stand-ins for the C library's headers, which are searched last.
    pub headers: &'static [Header],
}

impl Input {
    pub fn new(target: &Target, source: &[u8], given: &[OsString]) -> Self {
        let (mut flags, mut assembly) = (given.to_vec(), String::new());
        flags.retain(|flag| flag != Target::WIDE_LONG);
        if flags.len() < given.len() && target.system() == System::Windows {
            flags.splice(..0, WIDE_LONG_FLAGS.map(OsString::from));
            assembly += WIDE_LONG_ALIASES;
        }
        let mut prefix = String::new();
        if target.system() != System::Linux {
            let (section, name) = (SYSTEM_SECTION, target.system_name());
            prefix = format!(
                "__asm__(\"{assembly}.pushsection {section}\\n.ascii \\\"{name}\\\"\\n.popsection\");\n#line 1 \"<source>\"\n"
            );
        }
        // A compile with headers cannot use a compiler that was started early.
        let mut texts = given.iter().map(|flag| flag.as_encoded_bytes()).chain([source]);
        let may_include = |text: &[u8]| text.windows(7).any(|word| word == b"include");
        let needs_headers = !target.is_linux_on_linux() && texts.any(may_include);
        let headers: &[_] = if needs_headers { &HEADERS } else { &[] };
        Self { source: [prefix.as_bytes(), source].concat(), flags, headers }
    }

    pub fn job(&self, target: &Target) -> Result<Job<'_>> {
        let job = Job::new(target, &self.source, &self.flags, self.headers)?;
        if !job.toolchain.is_clang && !target.is_linux_on_linux() {
            bail!(
                Unavailable,
                "{} cannot compile for {}; install clang, or set TGRT_CC to it",
                job.toolchain.path.display(),
                target.explicit_name()
            );
        }
        Ok(job)
    }
}

/// Makes the job's relocatable object.
pub fn object(job: &Job<'_>, target: &Target) -> Result<Vec<u8>> {
    match needs_assembling(&job.toolchain, target) {
        true => assemble(&job.toolchain, &job.run_with(&["-S"], |text| !text.is_empty())?),
        false => job.run(),
    }
}

/// Whether `clang` must be asked for assembly, to pass to [`assemble`]. For Apple's arm64, old
/// versions write Mach-O's relocations even into ELF, and then reject them.
pub fn needs_assembling(clang: &Toolchain, target: &Target) -> bool {
    (target.arch(), target.system()) == (Arch::Aarch64, System::MacOs) && clang.major < 19
}

pub fn assemble(clang: &Toolchain, assembly: &[u8]) -> Result<Vec<u8>> {
    let text: String = String::from_utf8_lossy(assembly).lines().map(with_elf_relocation).collect();
    let args = "--target=aarch64-linux-gnu -w -fno-crash-diagnostics -c -o - -x assembler - \
                -march=armv8.6-a+crypto+aes+sha2+sha3+sm4+fp16+fp16fml+sve2";
    let args: Vec<_> = args.split(' ').map(OsString::from).collect();
    let finished = clang.run(&args, &[text.as_bytes()], &[])?;
    if finished.exit.failed() || !elf::is_elf(&finished.output) {
        return Err(toolchain::failure(&clang.path, &finished));
    }
    Ok(finished.output)
}

/// Respells an operand such as `table@PAGEOFF+8` as `:lo12:table+8`, and ends the line.
fn with_elf_relocation(line: &str) -> String {
    let spellings = [
        ("@GOTPAGEOFF", ":got_lo12:"),
        ("@GOTPAGE", ":got:"),
        ("@PAGEOFF", ":lo12:"),
        ("@PAGE", ""),
    ];
    // A directive may hold any text.
    let is_instruction = !line.trim_start().starts_with('.');
    let respelled = spellings.iter().filter(|_| is_instruction).find_map(|(mach_o, elf)| {
        let (before, after) = line.split_once(mach_o)?;
        let (operation, symbol) = before.rsplit_once(", ")?;
        Some(format!("{operation}, {elf}{symbol}{after}\n"))
    });
    respelled.unwrap_or_else(|| format!("{line}\n"))
}
