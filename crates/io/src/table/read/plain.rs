//! Decimals as programs write them, such as `-12.345`, parsed eight digits at a time.
//!
//! A general parser branches on each digit, and in a column of numbers of mixed lengths those
//! branches take most of the time of reading. What is not of this form is left to one.

/// How many bytes from the start of a cell are looked at, whatever its length.
pub(super) const WINDOW: usize = 40;

const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [1; 20];
    let mut exponent = 1;
    while exponent < 20 {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// A number, and what its spelling shows of the decimal mark.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Plain {
    pub value: f64,
    pub has_point: bool,
    /// Whether its point could group thousands, as in `1.234`.
    pub is_ambiguous: bool,
}

/// Eight bytes from `start`, each less `0`, with the first in the lowest place.
#[inline(always)]
fn load(window: &[u8; WINDOW], start: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|place| window[start % 32 + place])) ^ 0x3030_3030_3030_3030
}

/// The top bit of the first byte that is no digit, and perhaps of later ones; 0 if all are digits.
#[inline(always)]
fn non_digits(bytes: u64) -> u64 {
    (bytes.wrapping_add(0x7676_7676_7676_7676) | bytes) & 0x8080_8080_8080_8080
}

/// The number that the first `len` of eight bytes spell, if they are digits.
#[inline(always)]
fn digits(bytes: u64, len: usize) -> Option<u64> {
    // Two shifts, since one cannot be by 64.
    let bytes = bytes << (32 - 4 * len) << (32 - 4 * len);
    let pairs = (bytes.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    (non_digits(bytes) == 0).then_some(fours.wrapping_mul((10_000 << 32) + 1) >> 32)
}

/// For each k from 1, the first 64 bits of 1 / 10^k, and the power of two that scales them.
const RECIPROCALS: [(u64, u32); 20] = {
    let mut reciprocals = [(0, 0); 20];
    let mut exponent = 1;
    while exponent < 20 {
        let bits = POWERS_OF_TEN[exponent].ilog2();
        reciprocals[exponent] = (((1u128 << (64 + bits)) / POWERS_OF_TEN[exponent] as u128) as u64, bits);
        exponent += 1;
    }
    reciprocals
};

/// `mantissa / 10^decimals`, correctly rounded; `None` if it lies too near a tie to tell. This is
/// the first step of Eisel and Lemire's method (Lemire, 2021).
#[inline(always)]
fn divided(mantissa: u64, decimals: usize) -> Option<f64> {
    let (reciprocal, bits) = RECIPROCALS[decimals];
    let shift = mantissa.leading_zeros() % 64;
    // It has 63 or 64 bits and is short of the truth by less than 2. Ties are multiples of 512.
    let product = ((u128::from(mantissa << shift) * u128::from(reciprocal)) >> 64) as u64;
    let scale = f64::from_bits(u64::from(1024 - shift - bits) << 52);
    (product.wrapping_add(1) % 512 > 1).then_some((product >> 1 | 1) as i64 as f64 * scale)
}

/// The cell of `len` bytes at the start of `window`, if it is up to eight digits and perhaps a
/// minus sign and a fraction, with 19 digits at most.
#[inline(always)]
pub(super) fn parse(window: &[u8; WINDOW], len: usize) -> Option<Plain> {
    let start = usize::from(window[0] == b'-');
    let head = load(window, start);
    let whole_len = non_digits(head).trailing_zeros() as usize / 8;
    let whole = digits(head, whole_len).filter(|_| whole_len > 0)?;
    let signed = |size: f64| f64::from_bits(size.to_bits() | (start as u64) << 63);
    let point = start + whole_len;
    if point == len {
        return Some(Plain { value: signed(whole as i64 as f64), has_point: false, is_ambiguous: false });
    }
    let decimals = len.checked_sub(point + 1).filter(|_| window[point] == b'.')?;
    let size = if decimals <= 7 {
        // Both are exact in a float, so their quotient is correctly rounded.
        let mantissa = whole * POWERS_OF_TEN[decimals] + digits(load(window, point + 1), decimals)?;
        mantissa as i64 as f64 / POWERS_OF_TEN[decimals] as i64 as f64
    } else {
        (decimals + usize::from(whole > 0) * whole_len <= 19).then_some(())?;
        let mut mantissa = whole;
        for first in [0, 8, 16] {
            let len = decimals.saturating_sub(first).min(8);
            mantissa = mantissa * POWERS_OF_TEN[len] + digits(load(window, point + 1 + first), len)?;
        }
        divided(mantissa, decimals)?
    };
    let is_ambiguous = (decimals == 3) & (whole_len <= 3) & (window[start] != b'0');
    Some(Plain { value: signed(size), has_point: true, is_ambiguous })
}
