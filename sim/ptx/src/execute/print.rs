//! The functions that a driver provides to kernels: `vprintf` and `__assertfail`.

use std::ffi::{CString, c_char, c_int};
use std::io::{self, Write};

use super::Context;
use super::thread::Thread;
use crate::types::{Kind, Type};
use crate::{Fault, FaultKind};

unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

/// One conversion is cut off at this many bytes.
const MAX_FIELD: usize = 4096;

/// The packed arguments of a `printf`.
struct Arguments {
    next: u64,
    taken: u64,
}

impl Thread<'_> {
    fn argument(&self, index: usize) -> u64 {
        self.frame.read(&self.local, self.frame.function.params[index])
    }

    fn string(&mut self, context: &mut Context, mut address: u64) -> Result<String, Fault> {
        let mut bytes = Vec::new();
        while let byte @ 1.. = self.peek(context, address, Type::new(Kind::Unsigned, 8))? {
            bytes.push(byte as u8);
            address = address.wrapping_add(1);
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    pub fn failed_assertion(&mut self, context: &mut Context) -> Result<Fault, Fault> {
        let [condition, file, function] = [0, 1, 3].map(|i| self.string(context, self.argument(i)));
        let line = self.argument(2) as u32;
        let message = format!("{}:{line}: {}: Assertion `{}` failed", file?, function?, condition?);
        // Report the fault at the caller's line.
        self.return_to_caller();
        Ok(Fault::new(FaultKind::Assert, message))
    }

    /// Writes to standard output, and returns the number of arguments as CUDA does.
    pub fn print(&mut self, context: &mut Context) -> Result<(), Fault> {
        let format = self.string(context, self.argument(0))?;
        let mut arguments = Arguments { next: self.argument(1), taken: 0 };
        let (mut output, mut rest) = (Vec::new(), format.as_str());
        while let Some((text, after)) = rest.split_once('%') {
            let sized = after.trim_start_matches(|c| "-+ #.0123456789".contains(c));
            let mut letters = sized.trim_start_matches(['h', 'l']).chars();
            let (flags, letter) = (&after[..after.len() - sized.len()], letters.next());
            let bits = match sized.as_bytes() {
                [b'h', b'h', ..] => 8,
                [b'h', ..] => 16,
                [b'l', ..] => 64,
                _ => 32,
            };
            output.extend(text.bytes());
            output.extend(self.convert(
                context,
                &mut arguments,
                flags,
                bits,
                letter.unwrap_or('%'),
            )?);
            rest = letters.as_str();
        }
        output.extend(rest.bytes());
        // A kernel has no way to see a write error.
        let _ = io::stdout().write_all(&output).and_then(|()| io::stdout().flush());
        if let Some(&result) = self.frame.function.results.first() {
            self.frame.write(&mut self.local, result, arguments.taken);
        }
        Ok(())
    }

    /// Formats the next argument for one `%` conversion.
    fn convert(
        &mut self,
        context: &mut Context,
        arguments: &mut Arguments,
        flags: &str,
        bits: u8,
        letter: char,
    ) -> Result<Vec<u8>, Fault> {
        let (ty, length) = match letter {
            '%' => return Ok(vec![b'%']),
            'd' | 'i' => (Type::new(Kind::Signed, bits), "ll"),
            'u' | 'o' | 'x' | 'X' => (Type::new(Kind::Unsigned, bits), "ll"),
            'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => (Type::F64, ""),
            'c' => (Type::U32, ""),
            's' | 'p' => (Type::U64, ""),
            _ => {
                return Err(Fault::new(
                    FaultKind::Unsupported,
                    format_args!("printf of %{letter}"),
                ));
            }
        };
        let size = ty.size().max(4) as u64;
        let address = arguments.next.wrapping_add(size - 1) & !(size - 1);
        let value = self.peek(context, address, ty)?;
        *arguments = Arguments { next: address.wrapping_add(size), taken: arguments.taken + 1 };

        let text = if letter == 's' { self.string(context, value)? } else { String::new() };
        let [text, format] = [text, format!("%{flags}{length}{letter}")]
            .map(|string| CString::new(string).unwrap_or_default());
        let mut field = vec![0u8; MAX_FIELD];
        let (buffer, format) = (field.as_mut_ptr().cast(), format.as_ptr());
        // SAFETY: the buffer has the size given. The format has one conversion, with no `*` or `$`,
        // and each arm passes the type that its letter takes.
        let written = unsafe {
            match letter {
                's' => snprintf(buffer, MAX_FIELD, format, text.as_ptr()),
                'c' => snprintf(buffer, MAX_FIELD, format, value as c_int),
                _ if ty.is_float() => snprintf(buffer, MAX_FIELD, format, f64::from_bits(value)),
                _ => snprintf(buffer, MAX_FIELD, format, value),
            }
        };
        field.truncate((written.max(0) as usize).min(MAX_FIELD - 1));
        Ok(field)
    }
}
