//! The interface through which a backend supplies its compiler.

use super::{Binary, CompileOptions, Language, Target};
use crate::error::Result;

/// Everything that a backend can do with code when no device is open.
///
/// The registry asks each backend's compiler in turn, so a method answers `None`, or an empty list,
/// for a name, target or binary that is not its own.
pub trait Compiler: Sync {
    /// Parses the lowercase name of one of this compiler's accelerators.
    fn parse_target(&self, _name: &str) -> Option<Target> {
        None
    }

    /// Describes the names that [`parse_target`](Self::parse_target) accepts, for error messages.
    fn describe_targets(&self) -> Option<&'static str> {
        None
    }

    /// The languages that this compiler compiles for `target`.
    fn languages(&self, target: &Target) -> &'static [Language];

    /// Compiles one translation unit. `options.language` is in [`languages`](Self::languages), and
    /// `source` has been through [`prepare`](super::prepare).
    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary>;

    /// Wraps code that the vendor's own tools made, if `bytes` are in the vendor's format.
    fn import(&self, _bytes: &[u8]) -> Option<Result<Binary>> {
        None
    }

    /// Disassembles `binary`, if it holds code in one of this compiler's formats.
    fn disassemble(&self, _binary: &Binary) -> Option<Result<String>> {
        None
    }
}
