//! Compiles a code object's twin to PTX. The twin is CUDA source with the same kernels, embedded in
//! the code object. It runs in their place, because nothing here can run AMD's instructions.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs, ptr};

use libloading::Library;
use tgrt_sim_ptx::Module;

type Result<T> = std::result::Result<T, String>;

/// The definitions that NVRTC has built in, for clang to use without a CUDA installation.
const PRELUDE: &str = include_str!("twin_prelude.h");

static COMPILED: Mutex<BTreeMap<String, Result<Arc<Module>>>> = Mutex::new(BTreeMap::new());

pub fn compile(source: &str) -> Result<Arc<Module>> {
    let parse = |text: String| Module::parse(&text).map_err(|error| error.to_string());
    let build = || match cached_ptx(source).and_then(parse) {
        Ok(module) => Ok(Arc::new(module)),
        Err(log) => Err(format!("its twin does not compile: {log}")),
    };
    COMPILED.lock().unwrap().entry(source.into()).or_insert_with(build).clone()
}

/// Returns the twin's PTX from the disk cache, or compiles and stores it. A cache entry starts with
/// its whole key, so a hash collision is only a miss.
fn cached_ptx(source: &str) -> Result<String> {
    let nvrtc = env::var_os("TGRT_NVRTC_LIB").filter(|path| !path.is_empty());
    let key = format!("{nvrtc:?}\n{PRELUDE}{source}\0");
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let folder = env::var_os("TGRT_SIM_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let path = folder.as_ref().map(|folder| folder.join(format!("{:016x}", hasher.finish())));
    let stored = path.as_ref().and_then(|path| fs::read_to_string(path).ok());
    if let Some(ptx) = stored.as_ref().and_then(|entry| entry.strip_prefix(&key)) {
        return Ok(ptx.into());
    }
    let ptx = nvrtc.map_or_else(|| with_clang(source), |library| with_nvrtc(&library, source))?;
    if let Some((folder, path)) = folder.zip(path) {
        let partial = path.with_extension(std::process::id().to_string());
        // A cache that cannot be written only costs time.
        let _ = fs::create_dir_all(folder)
            .and_then(|()| fs::write(&partial, key + &ptx))
            .and_then(|()| fs::rename(&partial, path));
    }
    Ok(ptx)
}

fn with_clang(source: &str) -> Result<String> {
    let run = || {
        let (mut output, writer) = std::io::pipe()?;
        let mut clang = Command::new("clang-19")
            .args(
                "-x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80".split(' '),
            )
            .args("--cuda-path=/nonexistent -nocudainc -nocudalib -w -O2 -S -o - -".split(' '))
            .stdin(Stdio::piped())
            .stderr(writer.try_clone()?)
            .stdout(writer)
            .spawn()?;
        // clang reads all of its input before it writes anything.
        write!(clang.stdin.take().expect("it is piped"), "{PRELUDE}#line 1\n{source}")?;
        let mut text = String::new();
        output.read_to_string(&mut text)?;
        // If the application ignores SIGCHLD, the exit status is lost. An error is still caught,
        // because its text does not parse as PTX.
        let succeeded = clang.wait().map_or(true, |status| status.success());
        std::io::Result::Ok(if succeeded { Ok(text) } else { Err(text) })
    };
    run().map_err(|error| format!("cannot run clang-19: {error}"))?
}

fn with_nvrtc(path: &OsStr, source: &str) -> Result<String> {
    static NVRTC: OnceLock<Result<Vec<Library>>> = OnceLock::new();
    let libraries = NVRTC.get_or_init(|| load_nvrtc(path));
    let text = |text: String| CString::new(text).map_err(|error| error.to_string());
    let mut options = vec![c"--gpu-architecture=compute_90".to_owned()];
    if let Ok(folder) = env::var("TGRT_CUDA_INCLUDE") {
        options.push(text(format!("-I{folder}"))?);
    }
    run_nvrtc(&libraries.as_ref()?[0], &text(source.into())?, &options)
        .map_err(|error| format!("cannot use NVRTC: {error}"))?
}

/// Loads NVRTC, and the builtins library in the same folder. NVRTC opens that by name alone, and
/// would not find it otherwise.
fn load_nvrtc(path: &OsStr) -> Result<Vec<Library>> {
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let siblings = real.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    let builtins = siblings
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so."));
    // SAFETY: the setting names NVRTC, whose initialisers are harmless.
    let load = |path: PathBuf| unsafe { Library::new(path) };
    let loaded = [real].into_iter().chain(builtins.map(|file| file.path())).map(load);
    loaded.map(|library| library.map_err(|error| format!("cannot load NVRTC: {error}"))).collect()
}

fn run_nvrtc(
    nvrtc: &Library,
    source: &CString,
    options: &[CString],
) -> std::result::Result<Result<String>, libloading::Error> {
    type Program = *mut c_void;
    type Text = *const c_char;
    type Create =
        unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> u32;
    type Compile = unsafe extern "C" fn(Program, c_int, *const Text) -> u32;
    type GetSize = unsafe extern "C" fn(Program, *mut usize) -> u32;
    type GetText = unsafe extern "C" fn(Program, *mut u8) -> u32;
    type Destroy = unsafe extern "C" fn(*mut Program) -> u32;

    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut size, none) = (ptr::null_mut(), 0, ptr::null());
    // SAFETY: the signatures are those of nvrtc.h, and the buffer has the size that NVRTC gives.
    unsafe {
        let create = nvrtc.get::<Create>("nvrtcCreateProgram")?;
        create(&mut program, source.as_ptr(), c"twin.cu".as_ptr(), 0, none, none);
        let compile = nvrtc.get::<Compile>("nvrtcCompileProgram")?;
        let succeeded = compile(program, options.len() as c_int, options.as_ptr()) == 0;
        let getter = if succeeded { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" };
        nvrtc.get::<GetSize>(format!("{getter}Size").as_str())?(program, &mut size);
        let mut bytes = vec![0; size.max(1)];
        nvrtc.get::<GetText>(getter)?(program, bytes.as_mut_ptr());
        nvrtc.get::<Destroy>("nvrtcDestroyProgram")?(&mut program);
        let text = String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
        Ok(if succeeded { Ok(text) } else { Err(text) })
    }
}
