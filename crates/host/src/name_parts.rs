//! Tells quickly which of a folder's names no pattern can match.

/// Every path that a pattern matches contains one of these parts, in upper or lower case.
pub struct NameParts {
    parts: Vec<String>,
    /// For each pair of bytes, whether a part starts with it.
    starts: [u64; 256],
}

fn bit(pair: &[u8]) -> (usize, u64) {
    (
        usize::from(pair[0].to_ascii_lowercase()),
        1 << (pair[1].to_ascii_lowercase() % 64),
    )
}

impl NameParts {
    /// `None` if a part is so short that any name may match.
    pub fn new<'p>(parts: impl Iterator<Item = &'p str>) -> Option<Self> {
        let (mut parts, mut starts) =
            (Vec::from_iter(parts.map(str::to_ascii_lowercase)), [0; 256]);
        for part in &parts {
            let (word, bit) = bit(part.as_bytes().get(..2)?);
            starts[word] |= bit;
        }
        parts.sort_unstable();
        Some(Self { parts, starts })
    }

    pub fn may_match(&self, name: &str) -> bool {
        let name = name.as_bytes();
        (1..name.len()).any(|end| {
            let (rest, (word, bit)) = (&name[end - 1..], bit(&name[end - 1..]));
            let is_start = |part: &String| {
                rest.get(..part.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(part.as_bytes()))
            };
            let has_same_first = |part: &&String| usize::from(part.as_bytes()[0]) == word;
            self.starts[word] & bit != 0 && {
                let first = self
                    .parts
                    .partition_point(|part| usize::from(part.as_bytes()[0]) < word);
                self.parts[first..]
                    .iter()
                    .take_while(has_same_first)
                    .any(is_start)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_may_match_if_it_holds_a_part() {
        let parts = super::NameParts::new([".env", ".pem", "id_rsa"].into_iter()).unwrap();
        for (name, may_match) in [
            ("prod.ENV", true),
            (".pem", true),
            ("id_rsa.old", true),
            ("a.pe", false),
            ("id", false),
            ("", false),
        ] {
            assert_eq!(parts.may_match(name), may_match, "{name}");
        }
        assert!(super::NameParts::new(["", ".env"].into_iter()).is_none());
    }
}
