//! NVIDIA's names for its GPU architectures.

use std::fmt;

/// An architecture such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sm {
    /// Ten times the compute capability.
    pub number: u32,
    /// `a` for code that needs this very architecture, and `f` for code that needs its family.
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
