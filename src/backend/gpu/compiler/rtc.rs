//! Runs NVRTC and hiprtc, which are libraries, in a helper process whose source is in `helper/`.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::includes;
use super::installed::Compiler;
use crate::compile::cache::inputs;
use crate::compile::encoding::{Reader, Writer};
use crate::compile::helpers::Helper;
use crate::error::{Result, bail, error};
use crate::log::log;
use crate::os::process::Exit;

/// The kinds of request, as in `helper/main.c`.
const DESCRIBE: u32 = 0;
const COMPILE: u32 = 1;
pub const RUN: u32 = 2;

pub static PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-rtc"));

/// NVRTC or hiprtc, which share one interface. The helper's name is the prefix of the functions.
pub struct Rtc {
    helper: Helper,
    quirks: Quirks,
}

/// How a library differs from the other in the files that it uses.
pub struct Quirks {
    /// Whether the library asks for the date even when the source does not use it.
    pub always_reads_date: bool,
    /// Whether the library searches folders of its own for headers, after those that flags name.
    pub has_own_folders: bool,
}

impl Rtc {
    pub const fn new(prefix: &'static str, quirks: Quirks) -> Self {
        Self { helper: Helper { name: prefix, label: c"tgrt-rtc", program: PROGRAM }, quirks }
    }

    /// Loads the library `name`, and returns its description and, for NVRTC, its major version.
    pub fn describe(&self, name: &OsStr) -> Result<(Compiler, u32)> {
        let mut process = self.helper.start(&[self.helper.name.into(), name.into()])?;
        let answer = self.helper.ask_process(&mut process, &[&DESCRIBE.to_le_bytes()])?;
        let reply = match &answer.reply {
            Ok(reply) => reply,
            Err(exit @ Exit::TimedOut(_)) => bail!(Compile, "loading {} {exit}", name.display()),
            Err(Exit::Code(1) | Exit::Unknown) => bail!(Unavailable, "{}", answer.log),
            Err(exit) => {
                // The process may have been killed, so the next library tried must not be cached.
                inputs::add_unknown();
                bail!(Unavailable, "the process that loads {} {exit}", name.display())
            }
        };
        if !answer.log.is_empty() {
            log!(Warn, "{} says:\n{}", name.display(), answer.log);
        }
        let mut reader = Reader::new(reply, "reply");
        let (path, major) = (reader.path()?, reader.u32()?);
        let architectures = reader.list(Reader::u32)?;
        self.helper.keep(process, &path)?;
        Ok((Compiler { path, is_program: false, architectures }, major))
    }

    /// Compiles `source` with `library`, and returns each of `outputs`, such as "PTX" for
    /// `nvrtcGetPTX`. The source may include any of `empty_headers`, to no effect.
    pub fn compile<const N: usize>(
        &self,
        library: &Path,
        source: &[u8],
        empty_headers: &[&str],
        args: &[OsString],
        outputs: [&str; N],
    ) -> Result<[Vec<u8>; N]> {
        let name = self.helper.name;
        log!(Debug, "calling {} with {args:?}", library.display());
        if source.contains(&0) {
            bail!(Compile, "the source contains a NUL byte");
        }
        let mut request = Writer::default();
        request.u32(COMPILE).bytes([b"#line 1 \"<source>\"\n", source, b"\n"].concat());
        request.list(empty_headers, |writer, header| _ = writer.bytes(header));
        request.list(args, |writer, arg| _ = writer.bytes(arg.as_encoded_bytes()));
        request.list(&outputs, |writer, output| _ = writer.bytes(output));
        let words = [name.into(), library.into()];
        let mut answer = match args.iter().any(may_configure_process) {
            true => self.helper.ask_process(&mut self.helper.start(&words)?, &[&request.0]),
            false => self.helper.ask(library, &words, &[&request.0], || {
                includes::predict(source, args, empty_headers, self.quirks.has_own_folders)
            }),
        }?;
        if self.quirks.always_reads_date {
            inputs::ignore_date_unless_named(&mut answer.accesses, source, args);
        }
        inputs::add_run(library, args, source, answer.accesses.as_ref());

        let lines = |log: &str| if log.is_empty() { String::new() } else { format!(":\n{log}") };
        let reply = answer.reply.as_ref();
        let reply = reply.map_err(|exit| error!(Compile, "{name} {exit}{}", lines(&answer.log)))?;
        let mut reader = Reader::new(reply, "reply");
        let failure = String::from_utf8_lossy(reader.bytes()?);
        let log = String::from_utf8_lossy(reader.bytes()?).replace('\0', "") + &answer.log;
        if !failure.is_empty() {
            bail!(Compile, "{name} failed with {failure}{}", lines(log.trim_end()));
        }
        if !log.trim_end().is_empty() {
            log!(Warn, "{name} says{}", lines(log.trim_end()));
        }
        let mut made = [const { Vec::new() }; N];
        for bytes in &mut made {
            *bytes = reader.bytes()?.into();
        }
        Ok(made)
    }
}

/// Whether `arg` may set an LLVM option or load a plug-in. Both last as long as the process, which
/// therefore cannot be reused.
fn may_configure_process(arg: &OsString) -> bool {
    let starts = ["-mllvm", "-Xclang", "-Wl,", "-Xlinker", "-fplugin", "-fpass-plugin", "@"];
    starts.iter().any(|start| arg.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// Whether `error` means that a library is unusable, so that a search should try the next one.
pub fn is_refusal(error: &crate::Error) -> bool {
    error.kind() == crate::ErrorKind::Unavailable
}
