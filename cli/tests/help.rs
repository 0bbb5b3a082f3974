//! `--help` and `--version`.
//!
//! The tool's other tests are in the repository's tests/, beside their helpers. They rely on this
//! file, because `cargo test` builds a package's program only if the package has a test like this.

use std::process::Command;

fn output_of(option: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_tgrt")).arg(option).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn help_names_every_command() {
    let help = output_of("--help");
    for command in ["devices", "compile", "inspect", "run", "bench", "cache"] {
        assert!(help.contains(&format!("\n  {command} ")), "{help}");
    }
}

#[test]
fn version_matches_the_package() {
    assert_eq!(output_of("--version"), format!("tgrt {}\n", env!("CARGO_PKG_VERSION")));
}
