//! Reads the records that `builtins/printf.cl` writes, and pairs each conversion with its argument.

use std::io::{self, Write};

use super::conversion::Conversion;

/// The bit of an argument's tag that marks a pointer whose string the record holds, if a `%s`
/// takes it.
const IS_STRING: u32 = 1 << 31;

/// What may come between `%` and the conversion's letter. The device uses the same list.
const MODIFIERS: &[u8] = b"0123456789-+ #.vhlz";

fn take_u32(bytes: &mut &[u8]) -> Option<u32> {
    bytes.split_off(..4)?.try_into().ok().map(u32::from_le_bytes)
}

/// Formats the records up to the first that is malformed, or has a length of 0.
pub fn format_all(mut records: &[u8], out: &mut impl Write) -> io::Result<()> {
    let mut next = || {
        let rest = take_u32(&mut records)?.checked_sub(4)?;
        let mut record = records.split_off(..rest as usize)?;
        let size = take_u32(&mut record)?;
        record.split_at_checked(size as usize)
    };
    while let Some((arguments, strings)) = next() {
        format(arguments, strings, out)?;
    }
    Ok(())
}

/// A conversion that is invalid, or that has no argument that suits it, is printed as it stands.
fn format(mut arguments: &[u8], strings: &[u8], out: &mut impl Write) -> io::Result<()> {
    let mut strings = strings.split(|&byte| byte == 0);
    let mut format = strings.next().unwrap_or_default();
    let mut convert = |modifiers: &[u8], letter: u8| {
        let tag = take_u32(&mut arguments)?;
        let mut value = arguments.split_off(..(tag & !IS_STRING) as usize)?;
        if letter == b's' {
            let string = (tag & IS_STRING != 0).then(|| strings.next())??;
            value = if value == [0; 8] { b"(null)" } else { string };
        }
        Conversion::parse(modifiers, letter)?.apply(value)
    };
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        let (text, rest) = format.split_at(start);
        let Some(length) = rest[1..].iter().position(|byte| !MODIFIERS.contains(byte)) else {
            break;
        };
        let (modifiers, letter) = (&rest[1..=length], rest[length + 1]);
        let converted = if letter == b'%' { Some(b"%".into()) } else { convert(modifiers, letter) };
        out.write_all(text)?;
        out.write_all(converted.as_deref().unwrap_or(&rest[..length + 2]))?;
        format = &rest[length + 2..];
    }
    out.write_all(format)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatted(records: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        format_all(records, &mut out).unwrap();
        out
    }

    #[test]
    fn a_kernel_that_overwrites_its_records_cannot_make_the_host_panic() {
        let words = [52, 20, 4, 0xfffe_0007, IS_STRING | 8, 1, 0].map(u32::to_le_bytes);
        let record = [words.as_flattened(), b"%-+4.2v2hd|%.9s%%\0text\0\0"].concat();
        assert_eq!(formatted(&record.repeat(2)), b"+07 ,-02 |text%".repeat(2));
        for at in 0..record.len() {
            assert!(formatted(&record[..at]).is_empty());
            for byte in 0..=255 {
                let mut damaged = record.clone();
                damaged[at] = byte;
                assert!(formatted(&damaged).len() < 1 << 16);
            }
        }
    }
}
