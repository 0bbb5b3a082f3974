//! Tests of the information that a loaded module provides, and of the errors for invalid PTX.

mod support;

use support::{Device, HEADER, random, snippet};
use tgrt_sim_ptx::Module;

const LAYOUT: &str = include_str!("kernels/layout.ptx");

#[test]
fn a_module_describes_its_kernels_to_any_thread() {
    let module = std::sync::Arc::new(Module::parse(LAYOUT).unwrap());
    let module = std::thread::spawn(move || module).join().unwrap();
    assert_eq!((module.version(), module.target()), ((8, 7), 90));
    assert_eq!(
        ["mixed", "bare", "helper"].map(|name| module.kernel(name)),
        [Some(0), Some(1), None]
    );
    let [mixed, bare] = module.kernels() else { panic!("there should be two kernels") };
    let params: Vec<_> = mixed.params.iter().map(|p| (p.offset, p.size, p.alignment)).collect();
    assert_eq!(params, [(0, 1, 1), (8, 8, 8), (16, 20, 16), (36, 2, 2)]);
    assert_eq!((mixed.params_size(), bare.params_size()), (38, 0));
    assert_eq!((mixed.static_shared, bare.static_shared), (30, 0));
    assert_eq!((mixed.maxntid, mixed.reqntid), (Some([128, 2, 1]), None));
    assert_eq!((bare.maxntid, bare.reqntid), (None, Some([32, 1, 1])));
}

#[test]
fn globals_start_with_their_initialisers() {
    let (module, base) = (Module::parse(LAYOUT).unwrap(), 0x77_0000_1000);
    let bytes = module.initial_globals(base);
    assert_eq!((bytes.len(), module.globals_size()), (34, 34));
    let contents = |name| module.global(name).map(|(at, size)| &bytes[at..at + size]).unwrap();
    assert_eq!(contents("flag"), [1]);
    assert_eq!(contents("scales"), [1.0, -0.25, 0.0].map(f32::to_le_bytes).concat());
    assert_eq!(contents("grid"), [-1, 8, 16, 3].map(i16::to_le_bytes).concat());
    assert_eq!(contents("pointer"), (base + 8).to_le_bytes());
    assert_eq!(contents("packed"), [16, 0x77]);
}

#[test]
fn a_kernel_can_have_1024_parameters() {
    let params: Vec<_> = (0..1023).map(|i| format!(".param .u32 p{i}")).collect();
    let adds: String =
        (0..1023).map(|i| format!("ld.param.u32 v, [p{i}]; add.u32 s, s, v;")).collect();
    let device = Device::load(&format!(
        "{HEADER}.entry k({}, .param .u64 out) {{ .reg .u32 s, v; .reg .u64 x; mov.u32 s, 0; {adds}
        ld.param.u64 x, [out]; st.global.u32 [x], s; }}",
        params.join(",")
    ));
    let out = device.zeros(4);
    device.run("k", 1, 1, &(0..1023).chain([out]).collect::<Vec<_>>()).unwrap();
    assert_eq!(device.words(out), [1022 * 1023 / 2]);
}

#[test]
fn a_bad_statement_is_refused_by_name_at_its_line() {
    let cases = [
        (
            "wmma.mma.sync.m16n16k16.f32 {r}, {r};",
            "Instruction 'wmma.mma.sync.m16n16k16.f32' is not",
        ),
        ("tex.1d.v4.f32.s32 {r, r, r, r}, [x, {t}];", "Instruction 'tex.1d.v4.f32.s32' is not"),
        ("ld.shared::cluster.u32 r, [x];", "Modifier '.shared::cluster' of instruction 'ld'"),
        ("cvt.rn.e4m3x2.f32 r, r, r;", "e4m3x2"),
        ("fma.f32 r, r, r, r;", "Rounding modifier required"),
        ("add.u32 r, r;", "Arguments mismatch for instruction 'add'"),
        ("add.u32 r, r, missing;", "Unknown symbol 'missing'"),
        (".reg .b32 %r<2>; mov.u32 %r1, %r2;", "Unknown symbol '%r2'"),
        ("ld.global.u32 r, [tile];", "State space mismatch"),
        ("add.u32 r r, r;", "Parsing error near 'r'"),
        ("bra nowhere;", "Unknown label 'nowhere'"),
    ];
    for (body, message) in cases {
        let text = snippet(body);
        let line = text.lines().position(|line| line.contains(body)).unwrap() + 1;
        let log = Module::parse(&text).unwrap_err().to_string();
        assert!(log.contains(&format!("line {line}; error")) && log.contains(message), "{log}");
    }
}

#[test]
fn a_bad_module_is_refused() {
    let cases = [
        (String::new(), "Missing .version"),
        (HEADER.replace("8.0", "VERSION"), "near 'VERSION'"),
        (HEADER.replace("sm_90", "TARGET"), "Unsupported .target 'TARGET'"),
        (HEADER.replace("64", "32"), ".address_size"),
        (format!("{HEADER}.extern .func f();\n.entry k() {{ call f; }}"), "extern function 'f'"),
        (format!("{HEADER}.entry k() {{}} .entry k() {{}}"), "Duplicate definition"),
        (format!("{HEADER}.entry k(.param .b8 p[40000]) {{}}"), "too much parameter space"),
        (format!("{HEADER}.global .u8 a[1] = {{1, 2}};"), "Too many initial values"),
    ];
    for (text, message) in cases {
        let log = Module::parse(&text).unwrap_err().to_string();
        assert!(log.contains(message), "{log}");
    }
}

#[test]
fn damaged_text_loads_or_is_refused_at_one_of_its_lines() {
    let mut random = random(8).map(|value| (value >> 8) as usize);
    let mut refused = 0;
    for text in [LAYOUT, include_str!("kernels/evaluate.ptx")].repeat(3000) {
        let mut bytes = text.as_bytes().to_vec();
        let [to, from] = [(); 2].map(|()| random.next().unwrap() % (bytes.len() - 4));
        bytes.copy_within(from..from + 1 + to % 4, to);
        let text = String::from_utf8(bytes).unwrap();
        match Module::parse(&text) {
            Ok(module) => assert_eq!(module.initial_globals(0).len(), module.globals_size()),
            Err(error) => {
                assert!((1..=text.lines().count() + 1).contains(&(error.line as usize)), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 3000, "only {refused} were refused");
}
