//! The routines that clang calls for 128-bit integers, integer powers and complex numbers.

/// Defines each function, and `function`, which finds one by its name.
macro_rules! by_name {
    ($($name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        $(unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body)*

        pub fn function(name: &str) -> Option<*const ()> {
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}
pub(super) use by_name;

#[repr(C)]
struct Complex<T>(T, T);

// Division by zero is undefined in C. It gives 0 here, since a panic would end the process.
by_name! {
    __divti3(a: i128, b: i128) -> i128 { if b == 0 { 0 } else { a.wrapping_div(b) } }
    __modti3(a: i128, b: i128) -> i128 { a.checked_rem(b).unwrap_or(0) }
    __udivti3(a: u128, b: u128) -> u128 { a.checked_div(b).unwrap_or(0) }
    __umodti3(a: u128, b: u128) -> u128 { a.checked_rem(b).unwrap_or(0) }
    __floattisf(a: i128) -> f32 { a as f32 }
    __floattidf(a: i128) -> f64 { a as f64 }
    __floatuntisf(a: u128) -> f32 { a as f32 }
    __floatuntidf(a: u128) -> f64 { a as f64 }
    __fixsfti(a: f32) -> i128 { a as i128 }
    __fixdfti(a: f64) -> i128 { a as i128 }
    __fixunssfti(a: f32) -> u128 { a as u128 }
    __fixunsdfti(a: f64) -> u128 { a as u128 }
    __powisf2(a: f32, n: i32) -> f32 { a.powi(n) }
    __powidf2(a: f64, n: i32) -> f64 { a.powi(n) }
    __muldc3(a: f64, b: f64, c: f64, d: f64) -> Complex<f64> { multiply([a, b, c, d]) }
    __divdc3(a: f64, b: f64, c: f64, d: f64) -> Complex<f64> { divide([a, b, c, d]) }
    __mulsc3(a: f32, b: f32, c: f32, d: f32) -> Complex<f32> { in_double(multiply, [a, b, c, d]) }
    __divsc3(a: f32, b: f32, c: f32, d: f32) -> Complex<f32> { in_double(divide, [a, b, c, d]) }
}

fn in_double(operation: fn([f64; 4]) -> Complex<f64>, parts: [f32; 4]) -> Complex<f32> {
    let Complex(real, imaginary) = operation(parts.map(f64::from));
    Complex(real as f32, imaginary as f32)
}

/// The direction of a number with an infinite part, or `None` if it has none.
fn direction(parts: [f64; 2]) -> Option<[f64; 2]> {
    let unit = |part: f64| f64::from(u8::from(part.is_infinite())).copysign(part);
    parts.iter().any(|part| part.is_infinite()).then(|| parts.map(unit))
}

fn product([a, b]: [f64; 2], [c, d]: [f64; 2], scale: f64) -> Complex<f64> {
    Complex((a * c - b * d) * scale, (a * d + b * c) * scale)
}

/// C's Annex G requires that an infinity times a non-zero number is infinite, and not NaN.
fn multiply([a, b, c, d]: [f64; 4]) -> Complex<f64> {
    let plain = product([a, b], [c, d], 1.0);
    let has_infinity = [a, b, c, d, a * c, b * d, a * d, b * c].iter().any(|it| it.is_infinite());
    if !(plain.0.is_nan() && plain.1.is_nan() && has_infinity) {
        return plain;
    }
    let number = |part: f64| if part.is_nan() { 0_f64.copysign(part) } else { part };
    let factor = |parts: [f64; 2]| direction(parts).unwrap_or(parts.map(number));
    product(factor([a, b]), factor([c, d]), f64::INFINITY)
}

/// Divides by Smith's method, which avoids squaring the divisor, with Annex G's limiting cases.
fn divide([a, b, c, d]: [f64; 4]) -> Complex<f64> {
    let is_finite = |x: f64, y: f64| x.is_finite() && y.is_finite();
    match (direction([a, b]), direction([c, d])) {
        _ if c == 0.0 && d == 0.0 => Complex(a / c, b / c),
        (Some(dividend), None) if is_finite(c, d) => product(dividend, [c, -d], f64::INFINITY),
        (None, Some([c, d])) if is_finite(a, b) => product([a, b], [c, -d], 0.0),
        _ if c.abs() >= d.abs() => {
            let (ratio, size) = (d / c, c + d * (d / c));
            Complex((a + b * ratio) / size, (b - a * ratio) / size)
        }
        _ => {
            let (ratio, size) = (c / d, d + c * (c / d));
            Complex((a * ratio + b) / size, (b * ratio - a) / size)
        }
    }
}
