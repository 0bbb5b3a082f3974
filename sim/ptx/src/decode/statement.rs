//! One instruction as written. Decoders take the modifiers they understand, and any modifier that
//! is left over is an error, so none is ever ignored by accident.

use crate::error::Parsed;
use crate::parse::operand::Operand;
use crate::rounding::Round;
use crate::types::Type;

pub struct Statement<'a> {
    pub opcode: &'a str,
    modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

impl<'a> Statement<'a> {
    pub fn new(opcode: &'a str, modifiers: Vec<&'a str>, operands: Vec<Operand<'a>>) -> Self {
        Self { opcode, modifiers, operands }
    }

    /// Takes the first modifier that `meaning` recognises.
    pub fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, value) = modifiers.find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.choice(&[(name, ())]).is_some()
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|word| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    pub fn required<T: Copy>(&mut self, choices: &[(&str, T)]) -> Parsed<T> {
        self.choice(choices).ok_or_else(|| self.incomplete())
    }

    pub fn ignore(&mut self, harmless: impl Fn(&str) -> bool) {
        self.modifiers.retain(|word| !harmless(word));
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.take(Type::named).ok_or_else(|| self.incomplete())
    }

    /// Takes a rounding modifier such as `.rn`. The suffix `i` selects the modifiers that round to
    /// an integer.
    pub fn round(&mut self, suffix: &str) -> Option<Round> {
        self.take(|word| match word.strip_suffix(suffix)? {
            "rn" => Some(Round::Nearest),
            "rz" => Some(Round::Zero),
            "rm" => Some(Round::Down),
            "rp" => Some(Round::Up),
            _ => None,
        })
    }

    pub fn exactly<const N: usize>(&self) -> Parsed<&[Operand<'a>; N]> {
        self.operands.as_slice().try_into().map_err(|_| self.mismatch())
    }

    pub fn mismatch(&self) -> String {
        format!("Arguments mismatch for instruction '{}'", self.opcode)
    }

    pub fn incomplete(&self) -> String {
        let rest: String = self.modifiers.iter().map(|word| format!(".{word}")).collect();
        format!("Missing or unsupported type or modifier in instruction '{}{rest}'", self.opcode)
    }

    pub fn finish(&self) -> Parsed<()> {
        let Some(word) = self.modifiers.first() else { return Ok(()) };
        Err(format!("Modifier '.{word}' of instruction '{}' is not supported", self.opcode))
    }
}
