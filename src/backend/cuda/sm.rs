//! NVIDIA's names for its GPU architectures.

use std::fmt;

use crate::compile::target::Family;
use crate::compile::{Language, Target};

static FAMILY: Family = Family {
    runs_code_for: |model, name| Sm::parse(name).is_some_and(|sm| Sm::from_model(model).runs(sm)),
    default_language: Language::Cuda,
    packages: "clang",
    ..Family::new("nvptx64-nvidia-cuda", |model| Sm::from_model(model).to_string())
};

/// An architecture such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sm {
    /// Ten times the compute capability.
    pub number: u32,
    /// `a` if the code runs only on this exact architecture, and `f` if it runs only within its
    /// family.
    pub suffix: Option<char>,
}

impl Sm {
    pub fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_")?;
        let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest);
        let is_plain = matches!(digits.as_bytes(), [b'1'..=b'9', _] | [b'1'..=b'9', _, _]);
        let number = digits.parse().ok().filter(|_| is_plain)?;
        Some(Self { number, suffix: rest[digits.len()..].chars().next() })
    }

    /// The architecture of `target`, if that is an NVIDIA GPU.
    pub fn of(target: &Target) -> Option<Self> {
        target.arch().model_in(&FAMILY).map(Self::from_model)
    }

    /// The model number has the suffix in its low byte, and `number` above that.
    pub fn to_target(self) -> Target {
        Target::accelerator(&FAMILY, self.number << 8 | self.suffix.map_or(0, u32::from))
    }

    fn from_model(model: u32) -> Self {
        Self { number: model >> 8, suffix: (model as u8 != 0).then_some(char::from(model as u8)) }
    }

    /// Whether a driver can translate PTX for `needed` to this architecture.
    pub fn runs(self, needed: Self) -> bool {
        match needed.suffix {
            None => self.number >= needed.number,
            Some('f') => self.number >= needed.number && self.number / 10 == needed.number / 10,
            Some(_) => self.number == needed.number,
        }
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.iter().try_for_each(|suffix| write!(f, "{suffix}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_are_compared_as_numbers_and_by_suffix() {
        let runs = |gpu, code| Sm::parse(gpu).unwrap().runs(Sm::parse(code).unwrap());
        assert!(runs("sm_100", "sm_89") && !runs("sm_89", "sm_100"));
        assert!(runs("sm_90", "sm_90a") && !runs("sm_100", "sm_90a"));
        assert!(runs("sm_103", "sm_100f") && !runs("sm_120", "sm_100f"));
    }
}
