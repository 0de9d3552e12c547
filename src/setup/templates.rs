//! The policies that a project can start from.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use hookgate_core::text;

pub struct Template {
    pub name: &'static str,
    policy: &'static str,
    pub cases: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            policy: include_str!(concat!(
                "../../settings-templates/",
                $name,
                "/hookgate.toml"
            )),
            cases: include_str!(concat!(
                "../../settings-templates/",
                $name,
                "/hookgate-tests/cases.toml"
            )),
        }
    };
}

/// The first template is the default.
pub const TEMPLATES: &[Template] = &[
    template!("coding"),
    template!("refunds"),
    template!("stripe"),
    template!("paypal"),
    template!("square"),
];

impl Template {
    /// The template's policy, with a name for its ledger that no other project has.
    pub fn policy_for(&self, root: &Path) -> String {
        let folder = text::folded(&root.file_name().unwrap_or_default().to_string_lossy());
        let folder: String = folder
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .take(32)
            .collect();
        let suffix = RandomState::new().hash_one(root) as u32;
        let name = format!("{folder}-{suffix:08x}");
        self.policy.replacen(
            "# ledger = \"NAME\"",
            &format!("ledger = \"{}\"", name.trim_start_matches('-')),
            1,
        )
    }
}
