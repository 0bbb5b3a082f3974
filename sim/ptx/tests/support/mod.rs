//! Device memory, compilers and seeded values for the tests.

// Each test program uses a part of this module.
#![allow(dead_code)]

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Write};
use std::process::Command;
use std::{env, thread};

use tgrt_sim_ptx::{Fault, Launch, Memory, Module};

pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// Reports that the current test cannot run. With `CI=true` that fails it.
pub fn skip(reason: &str) {
    assert!(env::var("CI").as_deref() != Ok("true"), "{reason}, and CI allows no skips");
    // The harness would hide `eprintln!`.
    let line = format!("{}: skipped: {reason}\n", thread::current().name().unwrap_or("test"));
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Compiles a file of `tests/kernels`, or reports a skip if there is no compiler.
pub fn compile(file: &str, options: &str) -> Option<String> {
    let language = if file.ends_with(".cl") {
        "-x cl -cl-std=CL1.2 --target=nvptx64-nvidia-cuda -march=sm_80"
    } else {
        "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78"
    };
    let output = Command::new("clang-19")
        .args(language.split(' ').chain(options.split(' ')))
        .args(["-S", "-o", "-", &format!("{}/tests/kernels/{file}", env!("CARGO_MANIFEST_DIR"))])
        .output();
    if output.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        skip("clang-19 is not installed");
        return None;
    }
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

/// Buffer `n` starts at address `(n + 1) << 32`, so that no overrun reaches another.
#[derive(Default)]
struct Buffers(RefCell<Vec<Vec<u8>>>);

// SAFETY: the range is checked, and no buffer is touched or resized while a kernel runs.
unsafe impl Memory for Buffers {
    fn resolve(&self, address: u64, size: usize, _: bool) -> Option<*mut u8> {
        let mut buffers = self.0.borrow_mut();
        let buffer = buffers.get_mut((address >> 32).checked_sub(1)? as usize)?;
        Some(buffer.get_mut(address as u32 as usize..)?.get_mut(..size)?.as_mut_ptr())
    }
}

/// A loaded module, with its memory and the settings of the next launch.
pub struct Device {
    pub module: Module,
    pub seed: Cell<u64>,
    pub dynamic_shared: Cell<usize>,
    pub globals_base: u64,
    buffers: Buffers,
}

impl Device {
    pub fn load(text: &str) -> Self {
        let module = Module::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let globals_base = 1 << 32;
        let buffers = Buffers(RefCell::new(vec![module.initial_globals(globals_base)]));
        Self { module, seed: 1.into(), dynamic_shared: 0.into(), globals_base, buffers }
    }

    pub fn upload<const N: usize>(&self, values: impl IntoIterator<Item = [u8; N]>) -> u64 {
        let mut buffers = self.buffers.0.borrow_mut();
        buffers.push(values.into_iter().flatten().collect());
        (buffers.len() as u64) << 32
    }

    pub fn zeros(&self, bytes: usize) -> u64 {
        self.upload(vec![[0]; bytes])
    }

    pub fn download<T, const N: usize>(&self, address: u64, decode: fn([u8; N]) -> T) -> Vec<T> {
        let buffers = self.buffers.0.borrow();
        buffers[(address >> 32) as usize - 1].as_chunks().0.iter().copied().map(decode).collect()
    }

    pub fn words(&self, address: u64) -> Vec<u32> {
        self.download(address, u32::from_le_bytes)
    }

    pub fn run(
        &self,
        name: &str,
        blocks: u32,
        threads: u32,
        arguments: &[u64],
    ) -> Result<(), Fault> {
        self.run_shaped(name, [blocks, 1, 1], [threads, 1, 1], arguments)
    }

    /// Each parameter takes as many of `arguments` as it needs, eight bytes from each.
    pub fn run_shaped(
        &self,
        name: &str,
        grid: [u32; 3],
        block: [u32; 3],
        arguments: &[u64],
    ) -> Result<(), Fault> {
        let kernel = self.module.kernel(name).unwrap();
        let (mut params, mut arguments) = (Vec::new(), arguments.iter());
        for param in &self.module.kernels()[kernel].params {
            params.resize(param.offset, 0);
            let words = arguments.by_ref().take(param.size.div_ceil(8));
            params.extend(words.flat_map(|word| word.to_le_bytes()).take(param.size));
        }
        let launch = Launch {
            grid,
            block,
            dynamic_shared: self.dynamic_shared.get(),
            params: &params,
            globals_base: self.globals_base,
            seed: self.seed.get(),
        };
        self.module.run(kernel, &launch, &self.buffers)
    }
}

/// A kernel `k(out)` that runs `body` among the registers and variables of `kernels/snippet.ptx`.
pub fn snippet(body: &str) -> String {
    include_str!("../kernels/snippet.ptx").replace("// BODY", body)
}

/// Runs `code` on each row. It finds the row in `a`, `b` and `c` and leaves its result in `d`, all
/// of which have a suffix for their width: `h` for 16 bits, `w` for 32 and none for 64.
pub fn evaluate(code: &str, rows: &[[u64; 3]]) -> Vec<u64> {
    let result = code.rsplit(';').next().unwrap().split_whitespace().nth(1).unwrap();
    let widen = match result.trim_end_matches(',') {
        "dh" => "cvt.u64.u16 d, dh;",
        "dw" => "cvt.u64.u32 d, dw;",
        "p" => "selp.u64 d, 1, 0, p;",
        _ => "",
    };
    let text =
        include_str!("../kernels/evaluate.ptx").replace("// BODY", &format!("{code}; {widen}"));
    let device = Device::load(&text);
    let input = device.upload(rows.as_flattened().iter().map(|value| value.to_le_bytes()));
    let output = device.zeros(rows.len() * 8);
    device.run("evaluate", rows.len() as u32, 1, &[output, input]).unwrap();
    device.download(output, u64::from_le_bytes)
}

/// Compares `code` with `reference` on every row.
pub fn check(code: &str, rows: &[[u64; 3]], reference: impl Fn([u64; 3]) -> u64) {
    for (&row, actual) in rows.iter().zip(evaluate(code, rows)) {
        let expected = reference(row);
        assert!(actual == expected, "{code} of {row:#x?} gave {actual:#x}, not {expected:#x}");
    }
}

/// An endless xorshift sequence.
pub fn random(mut state: u64) -> impl Iterator<Item = u64> {
    state = state.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    std::iter::repeat_with(move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    })
}

/// Every triple of `edges`, then seeded rows.
pub fn rows(edges: &[u64]) -> Vec<[u64; 3]> {
    let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    let triples = pairs.flat_map(|(a, b)| edges.iter().map(move |&c| [a, b, c]));
    let seeded: Vec<_> = random(1).take(9000).collect();
    triples.chain(seeded.as_chunks().0.iter().copied()).collect()
}
