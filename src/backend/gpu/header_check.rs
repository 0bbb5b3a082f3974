//! Holds our declarations of a driver to the vendor's real header, by compiling assertions.

use std::fmt::Write as _;
use std::io::Write;
use std::process::{Command, Stdio};

/// Whether a function returns 32 bits, and takes integers or pointers of the given sizes.
const PRELUDE: &str = "#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <cstddef>
#include <type_traits>
#include <utility>
template <class Sizes, class R, class... A> constexpr bool takes(R (*)(A...)) {
    using Actual = std::index_sequence<(std::is_floating_point_v<A> ? 0 : sizeof(A))...>;
    return sizeof(R) == 4 && std::is_same_v<Sizes, Actual>;
}
";

/// `variable` names the folder of `header`. Each of `facts` is a C expression and our value for it.
pub fn check(
    variable: &str,
    header: &str,
    functions: &[(&str, Vec<usize>)],
    facts: &[(&str, usize)],
) {
    let Some(folder) = std::env::var_os(variable) else {
        assert!(
            std::env::var("CI").as_deref() != Ok("true"),
            "{variable} is not set, and CI allows no skips"
        );
        return writeln!(std::io::stderr(), "skipped: {variable} is not set; see `make -s env`")
            .unwrap();
    };
    let mut source = format!("{PRELUDE}#include <{header}>\n");
    for (name, sizes) in functions {
        let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        // HIP overloads these with templates, which hides them from deduction.
        let function = match *name {
            "hipMalloc" => "(hipError_t (*)(void **, size_t))hipMalloc",
            "hipHostMalloc" => "(hipError_t (*)(void **, size_t, unsigned))hipHostMalloc",
            name => name,
        };
        writeln!(source, "static_assert(takes<std::index_sequence<{sizes}>>({function}));")
            .unwrap();
    }
    for (expression, value) in facts {
        // Some are pointers, which only folding makes constants.
        let number = format!("(size_t)({expression})");
        writeln!(
            source,
            "static_assert((__builtin_constant_p({number}) ? {number} : ~0) == {value});"
        )
        .unwrap();
    }
    let mut compiler = Command::new("clang++-19");
    compiler.args(["-std=c++17", "-fsyntax-only", "-w", "-x", "c++", "-", "-I"]).arg(folder);
    let mut child = compiler.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "our declarations differ from {header}");
}
