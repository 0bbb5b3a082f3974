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

    /// Takes the modifier `name`, and returns whether it was present.
    pub fn flag(&mut self, name: &str) -> bool {
        self.choice(&[(name, ())]).is_some()
    }

    /// Takes the first modifier that is among `choices`, and returns its value.
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|word| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    pub fn required_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Parsed<T> {
        self.choice(choices).ok_or_else(|| self.bad_modifier_error())
    }

    /// Drops every modifier that `harmless` accepts.
    pub fn ignore(&mut self, harmless: impl Fn(&str) -> bool) {
        self.modifiers.retain(|word| !harmless(word));
    }

    /// Takes the next type modifier.
    pub fn ty(&mut self) -> Parsed<Type> {
        self.take(Type::named).ok_or_else(|| self.bad_modifier_error())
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

    pub fn exact_operands<const N: usize>(&self) -> Parsed<&[Operand<'a>; N]> {
        self.operands.as_slice().try_into().map_err(|_| self.operand_error())
    }

    pub fn operand_error(&self) -> String {
        format!("Arguments mismatch for instruction '{}'", self.opcode)
    }

    pub fn bad_modifier_error(&self) -> String {
        let rest: String = self.modifiers.iter().map(|word| format!(".{word}")).collect();
        format!("Missing or unsupported type or modifier in instruction '{}{rest}'", self.opcode)
    }

    /// Fails if any modifier was not taken.
    pub fn finish(&self) -> Parsed<()> {
        let Some(word) = self.modifiers.first() else { return Ok(()) };
        Err(format!("Modifier '.{word}' of instruction '{}' is not supported", self.opcode))
    }
}
