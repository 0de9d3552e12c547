//! Brings a policy of format 1 up to date as it is read, so that nothing else knows its keys.

use regex::{Captures, Regex};

/// `skip_unformatted` has become `untidy`, which holds where a policy has both.
pub fn migrate(text: String) -> String {
    let key = text
        .contains("skip_unformatted")
        .then(|| Regex::new(r"skip_unformatted\s*=\s*(true|false)"));
    let Some(Ok(key)) = key else {
        return text;
    };
    let has_new_key = text
        .lines()
        .any(|line| line.trim_start().starts_with("untidy"));
    let new = |old: &Captures| match &old[1] {
        _ if has_new_key => "",
        "true" => r#"untidy = "skip""#,
        _ => r#"untidy = "whole""#,
    };
    key.replace_all(&text, new).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_old_key_becomes_the_new_one() {
        for (old, new) in [
            (
                "[format]\nskip_unformatted = true # why",
                "[format]\nuntidy = \"skip\" # why",
            ),
            (
                "format = {skip_unformatted=false}",
                "format = {untidy = \"whole\"}",
            ),
            (
                "untidy = 'changes'\nskip_unformatted = true",
                "untidy = 'changes'\n",
            ),
        ] {
            assert_eq!(super::migrate(old.into()), new);
        }
    }
}
