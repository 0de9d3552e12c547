//! JSON whose long numbers keep every digit, since they are ids more often than quantities.

use serde_json::Value;

/// From this size on, two integers may be the same double.
pub const MIN_INEXACT: u64 = 1 << 53;

/// An integer that does not fit in 64 bits becomes the text of its digits.
pub fn parse(json: &str) -> serde_json::Result<Value> {
    let (mut quoted, mut copied, mut at) = (String::new(), 0, 0);
    let bytes = json.as_bytes();
    let is_in_number = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    while let Some(byte) = bytes.get(at) {
        let length = match byte {
            b'"' => string_length(&bytes[at..]),
            _ => bytes[at..].iter().take_while(is_in_number).count().max(1),
        };
        if let Some(digits) = json.get(at..at + length).filter(|word| is_too_long(word)) {
            quoted.extend([&json[copied..at], "\"", digits, "\""]);
            copied = at + length;
        }
        at += length;
    }
    match copied {
        0 => serde_json::from_str(json),
        _ => serde_json::from_str(&(quoted + &json[copied..])),
    }
}

/// The length of the string at the start of the text, including both quotes.
fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(next) = (bytes.get(at..)).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + next] == b'"' {
            return at + next + 1;
        }
        at += next + 2;
    }
    bytes.len()
}

fn is_too_long(word: &str) -> bool {
    let digits = word.strip_prefix('-').unwrap_or(word);
    !digits.is_empty()
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && word.parse::<i64>().is_err()
        && word.parse::<u64>().is_err()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_integer_past_64_bits_changes() {
        for (json, parsed) in [
            ("[18446744073709551616]", r#"["18446744073709551616"]"#),
            (
                r#"{"é\\":-9223372036854775809,"b":100000000000000000001}"#,
                r#"{"é\\":"-9223372036854775809","b":"100000000000000000001"}"#,
            ),
            ("[18446744073709551615,-1,true,false]", ""),
            (r#"["a\" 18446744073709551616"]"#, ""),
            ("[0.50000000000000000000000]", "[0.5]"),
        ] {
            let parsed = if parsed.is_empty() { json } else { parsed };
            assert_eq!(super::parse(json).unwrap().to_string(), parsed);
        }
        for broken in ["", "é", "\"a\\", "[18446744073709551616", "-"] {
            assert!(super::parse(broken).is_err(), "{broken}");
        }
    }
}
