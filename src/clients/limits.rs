//! How large and how deep an event may be.

pub const MAX_EVENT_BYTES: u64 = 64 << 20;

/// Returns the deepest nesting. On the way it replaces lone surrogates, which older clients send and JSON
/// parsers reject, as newer clients do.
pub fn mend_and_measure(json: &mut [u8]) -> usize {
    let surrogate = |json: &[u8], at: usize| match json.get(at..at + 6) {
        Some([b'\\', b'u', b'd' | b'D', digit, _, _]) => {
            char::from(*digit).to_digit(16).filter(|digit| *digit >= 8)
        }
        _ => None,
    };
    let (mut at, mut depth, mut deepest, mut in_string) = (0, 0_usize, 0, false);
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => match (surrogate(json, at), surrogate(json, at + 6)) {
                (Some(8..=11), Some(12..)) => at += 11,
                (Some(_), _) => json[at..at + 6].copy_from_slice(br"\ufffd"),
                (None, _) => at += 1,
            },
            b'[' | b'{' if !in_string => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
        if in_string {
            at += json.get(at..).map_or(0, |rest| {
                memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())
            });
        }
    }
    deepest
}
