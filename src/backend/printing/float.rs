//! Writes floating-point numbers as C's `printf` does. The C library's own is not used, because its
//! output depends on the system and on the application's locale.

/// The value of a `half`, `float` or `double` that has these `bits`, and `size` bytes.
pub fn widen(bits: u64, size: usize) -> Option<f64> {
    match size {
        2 => {
            let magnitude = match (bits >> 10 & 31, bits & 1023) {
                (31, 0) => f64::INFINITY,
                (31, _) => f64::NAN,
                (0, fraction) => fraction as f64,
                (exponent, fraction) => ((1024 + fraction) << (exponent - 1)) as f64,
            } / f64::from(1 << 24);
            Some(magnitude.copysign(if bits >> 15 == 0 { 1.0 } else { -1.0 }))
        }
        4 => Some(f32::from_bits(bits as u32).into()),
        8 => Some(f64::from_bits(bits)),
        _ => None,
    }
}

/// Converts a finite `value` that is not negative, for the `letter` `a`, `e`, `f` or `g`, with no
/// `0x`. `keeps_point` is the flag `#`.
pub fn digits(value: f64, letter: u8, precision: Option<usize>, keeps_point: bool) -> String {
    let decimals = precision.unwrap_or(6);
    let (mut number, exponent) = match letter {
        b'a' => hexadecimal(value, precision),
        b'e' => scientific(value, decimals),
        b'f' => (format!("{value:.decimals$}"), 0),
        _ => match scientific(value, decimals.max(1) - 1) {
            (_, exponent) if (-4..decimals.max(1) as i32).contains(&exponent) => {
                (format!("{value:.*}", (decimals.max(1) as i32 - 1 - exponent) as usize), 0)
            }
            other => other,
        },
    };
    if !number.contains('.') {
        number.push('.');
    }
    let drops_zeros = (letter == b'g' && !keeps_point) || (letter == b'a' && precision.is_none());
    let number = if drops_zeros { number.trim_end_matches('0') } else { &number };
    let number = if keeps_point { number } else { number.trim_end_matches('.') };
    match (letter, exponent) {
        (b'a', _) => format!("{number}p{exponent:+}"),
        (b'f' | b'g', 0) => number.into(),
        _ => format!("{number}e{exponent:+03}"),
    }
}

/// The significand with this many `decimals`, and the power of ten.
fn scientific(value: f64, decimals: usize) -> (String, i32) {
    let text = format!("{value:.decimals$e}");
    let (number, exponent) = text.split_once('e').unwrap_or_default();
    (number.into(), exponent.parse().unwrap_or_default())
}

/// The significand in hexadecimal, and the power of two.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, i32) {
    const DIGITS: usize = 13;
    let (bits, precision) = (value.to_bits(), precision.unwrap_or(DIGITS));
    let (biased, fraction) = ((bits >> 52) as i32, bits % (1 << 52));
    let mut significand = u64::from(biased > 0) << 52 | fraction;
    if precision < DIGITS {
        // Round to nearest, with ties to even.
        let dropped = 4 * (DIGITS - precision);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let fraction = format!("{:013x}", significand % (1 << 52));
    let exponent = if bits == 0 { 0 } else { biased.max(1) - 1023 };
    (format!("{:x}.{fraction:0<precision$.precision$}", significand >> 52), exponent)
}
