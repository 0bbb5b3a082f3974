//! Parses and applies one conversion of OpenCL C's `printf`, such as `%-8.3v4hlf`.

use super::float;

/// The limit on a width and on a precision. It is the least that C guarantees for a conversion.
const MAX_WIDTH: usize = 4095;

pub struct Conversion<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    /// 1 for a scalar.
    lanes: usize,
    /// The size of a value or a lane in bytes, if a length modifier gives it.
    size: Option<usize>,
    letter: u8,
}

/// Removes the bytes at the start of `text` that are in `set`, and returns them.
fn take<'a>(text: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let count = text.iter().take_while(|byte| set.contains(byte)).count();
    text.split_off(..count).unwrap_or_default()
}

/// Removes a number from the start of `text`. No digits mean 0.
fn take_number(text: &mut &[u8]) -> Option<usize> {
    take(text, b"0123456789").iter().try_fold(0, |number, digit| {
        Some(10 * number + usize::from(digit - b'0')).filter(|&number| number <= MAX_WIDTH)
    })
}

impl<'a> Conversion<'a> {
    /// `text` is what lies between the `%` and the `letter`.
    pub fn parse(mut text: &'a [u8], letter: u8) -> Option<Self> {
        let (flags, width) = (take(&mut text, b"-+ #0"), take_number(&mut text)?);
        let precision = match take(&mut text, b".") {
            b"" => None,
            b"." => Some(take_number(&mut text)?),
            _ => return None,
        };
        let lanes = match (take(&mut text, b"v"), take_number(&mut text)?) {
            (b"", 0) => 1,
            (b"v", lanes @ (2 | 3 | 4 | 8 | 16)) if !b"csp".contains(&letter) => lanes,
            _ => return None,
        };
        let size = match text {
            b"" => None,
            b"hh" => Some(1),
            b"h" => Some(2),
            b"hl" => Some(4),
            b"l" | b"ll" | b"z" => Some(8),
            _ => return None,
        };
        Some(Self { flags, width, precision, lanes, size, letter })
    }

    /// Formats an argument's bytes, or the characters of a string. `None` if they do not suit.
    pub fn apply(&self, value: &[u8]) -> Option<Vec<u8>> {
        if self.lanes > 1 {
            // The specification requires a length modifier here, but many programs leave it out.
            let size = self.size.unwrap_or(value.len() / self.lanes.next_power_of_two()).max(1);
            let lanes = value.get(..size * self.lanes)?.chunks(size).map(|lane| self.number(lane));
            return Some(lanes.collect::<Option<Vec<_>>>()?.join(&b','));
        }
        let at_most = |size: usize| &value[..size.min(value.len())];
        match self.letter {
            b's' => Some(self.padded("", at_most(self.precision.unwrap_or(usize::MAX)), false)),
            b'c' => Some(self.padded("", at_most(1), false)),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => self.number(at_most(self.size.unwrap_or(4))),
            _ => self.number(value),
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            () if is_negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    fn number(&self, value: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = [0; 8];
        bytes.get_mut(..value.len()).filter(|it| !it.is_empty())?.copy_from_slice(value);
        let (bits, size) = (u64::from_le_bytes(bytes), value.len());
        let mut text = match self.letter {
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                self.float(float::widen(bits, size)?)
            }
            _ => self.integer(bits, size)?,
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Some(text)
    }

    fn integer(&self, bits: u64, size: usize) -> Option<Vec<u8>> {
        let unused = 64 - 8 * size;
        let signed = ((bits << unused) as i64) >> unused;
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", bits.to_string()),
            b'o' => ("", format!("{bits:o}")),
            b'x' | b'X' => {
                (if self.has(b'#') && bits != 0 { "0x" } else { "" }, format!("{bits:x}"))
            }
            b'p' => ("0x", format!("{bits:x}")),
            _ => return None,
        };
        let least = self.precision.unwrap_or(1);
        let mut digits = format!("{:0>least$}", digits.trim_start_matches('0'));
        if self.letter == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        Some(self.padded(prefix, digits.as_bytes(), self.precision.is_none()))
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let (sign, letter) =
            (self.sign(value.is_sign_negative()), self.letter.to_ascii_lowercase());
        if !value.is_finite() {
            return self.padded(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let digits = float::digits(value.abs(), letter, self.precision, self.has(b'#'));
        let prefix = [sign, if letter == b'a' { "0x" } else { "" }].concat();
        self.padded(&prefix, digits.as_bytes(), true)
    }

    /// Pads to the width. Zeros, if they are asked for and allowed, go after the `prefix`.
    fn padded(&self, prefix: &str, body: &[u8], allows_zeros: bool) -> Vec<u8> {
        let (prefix, count) =
            (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        if self.has(b'-') {
            [prefix, body, &vec![b' '; count]].concat()
        } else if self.has(b'0') && allows_zeros {
            [prefix, &vec![b'0'; count], body].concat()
        } else {
            [&vec![b' '; count], prefix, body].concat()
        }
    }
}
