//! Numbers as people write them, under either decimal mark.

/// The decimal mark. The other one can only separate thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub fn other(self) -> Self {
        if self == Mark::Point { Mark::Comma } else { Mark::Point }
    }

    fn byte(self) -> u8 {
        if self == Mark::Point { b'.' } else { b',' }
    }
}

/// What [`respell`] found beyond a sign, digits and a decimal mark.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spelling {
    pub grouped: bool,
    pub percent: bool,
}

/// Rewrites a number into `plain` as `-1234.5e-2`, or returns `None` if `text` is not a number under this mark.
pub(crate) fn respell(text: &[u8], mark: Mark, plain: &mut Vec<u8>) -> Option<Spelling> {
    plain.clear();
    let mut spelling = Spelling::default();
    let mut rest = text;
    take_sign(&mut rest, plain);
    let starts_with_zero = rest.first() == Some(&b'0');
    let mut digits = take_digits(&mut rest, plain);
    if (1..=3).contains(&digits) && !starts_with_zero {
        let other = [mark.other().byte()];
        let separators: [&[u8]; 6] =
            [&other, b" ", b"'", "\u{a0}".as_bytes(), "\u{202f}".as_bytes(), "\u{2019}".as_bytes()];
        if let Some(separator) = separators.into_iter().find(|separator| rest.starts_with(separator)) {
            while let Some(group) =
                rest.strip_prefix(separator).filter(|next| next.first().is_some_and(u8::is_ascii_digit))
            {
                rest = group;
                spelling.grouped = true;
                if take_digits(&mut rest, plain) != 3 {
                    return None;
                }
            }
        }
    }
    if let Some(fraction) = rest.strip_prefix(&[mark.byte()]) {
        rest = fraction;
        plain.push(b'.');
        digits += take_digits(&mut rest, plain);
    }
    match rest {
        _ if digits == 0 => return None,
        [] => {}
        [b'e' | b'E', exponent @ ..] if !spelling.grouped => {
            rest = exponent;
            plain.push(b'e');
            if rest.first() == Some(&b'+') {
                plain.push(b'+');
            }
            take_sign(&mut rest, plain);
            if take_digits(&mut rest, plain) == 0 || !rest.is_empty() {
                return None;
            }
        }
        // An exponent keeps 7% exactly 0.07, which dividing by 100 would not.
        [space @ .., b'%'] if crate::text::trim_bytes(space).is_empty() => {
            plain.extend_from_slice(b"e-2");
            spelling.percent = true;
        }
        _ => return None,
    }
    Some(spelling)
}

/// Whether this is a number under either mark.
pub(crate) fn is_number(text: &[u8], scratch: &mut Vec<u8>) -> bool {
    respell(text, Mark::Point, scratch).or_else(|| respell(text, Mark::Comma, scratch)).is_some()
}

/// A ratio of whole numbers such as `1/3`, as people type probabilities.
pub(crate) fn ratio(text: &[u8]) -> Option<f64> {
    let (above, below) = str::from_utf8(text).ok()?.split_once('/')?;
    let [above, below] = [above, below].map(|part| part.trim().parse::<u32>().ok().map(f64::from));
    Some(above? / below.filter(|&below| below > 0.0)?)
}

fn take_sign(rest: &mut &[u8], plain: &mut Vec<u8>) {
    match *rest {
        // The three bytes are the typographic minus, U+2212.
        [b'-', after @ ..] | [0xe2, 0x88, 0x92, after @ ..] => {
            plain.push(b'-');
            *rest = after;
        }
        [b'+', after @ ..] => *rest = after,
        _ => {}
    }
}

fn take_digits(rest: &mut &[u8], plain: &mut Vec<u8>) -> usize {
    let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    plain.extend_from_slice(digits);
    *rest = after;
    digits.len()
}
