//! What the names in an expression stand for.

use std::sync::OnceLock;

use cel::IdedExpr;
use cel::common::ast::Expr as Node;

use super::syntax::{self, children_mut};

const MAX_LET_DEPTH: usize = 16;
/// Each use of a `let` is a copy, so a few lines that use each other twice would fill the memory.
const MAX_LET_BYTES: usize = 256 << 10;

/// The variables that hookgate gives to expressions. No fact or `let` may have one of these names.
pub const VARIABLES: &[&str] = &[
    "input", "tool", "now", "session", "result", "error", "item", "amount", "max", "used", "left",
];
/// Further variables. A fact or `let` of the same name shadows one of these, so that a stored policy which has such a
/// name still means the same.
pub const SHADOWABLE: &[&str] = &[
    "command",
    "git",
    "reads",
    "writes",
    "added_text",
    "agent",
    "context",
    "prompt",
];
pub const TYPE_NAMES: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "dyn",
    "int",
    "list",
    "map",
    "null_type",
    "optional",
    "string",
    "strings",
    "type",
    "uint",
];
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "as", "break", "const", "continue", "else", "false", "for", "function", "if", "import", "in", "let",
    "loop", "namespace", "null", "package", "return", "true", "var", "void", "while",
];

/// The fields of a variable, if hookgate fixes them.
pub fn fields_of(variable: &str) -> &'static [&'static str] {
    match variable {
        "session" => &["facts", "calls", "recent"],
        "command" => &[
            "program",
            "args",
            "cwd",
            "env",
            "removes",
            "loses_work",
            "lost_work",
            "loses_commits",
            "lost_commits",
            "pushes",
            "input",
            "sql",
            "runs_download",
        ],
        "git" => &["branch", "default_branch", "staged", "changed"],
        "agent" => &["client", "type"],
        "money" => &["amount", "max", "used", "left"],
        _ => &[],
    }
}

/// Whether a fact or a `let` may take this name.
pub fn is_free_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !VARIABLES
            .iter()
            .chain(TYPE_NAMES)
            .chain(KEYWORDS)
            .any(|taken| *taken == name)
}

/// A name's prefix, and the name as its policy writes it.
pub fn split_name(name: &str) -> (&str, &str) {
    name.split_at(name.rfind(':').map_or(0, |at| at + 1))
}

/// The facts and `let`s of one layer, or of one pack.
#[derive(Default)]
pub struct Namespace {
    pub prefix: String,
    pub(super) is_pack: bool,
    /// Each name with its expression. Set once the whole layer has been read.
    pub(super) lets: OnceLock<Vec<(String, String)>>,
}

impl Namespace {
    pub(super) fn new(prefix: String) -> Self {
        Self {
            is_pack: prefix.contains(super::source::PACK_PREFIX),
            prefix,
            lets: OnceLock::new(),
        }
    }

    pub fn qualified(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(super) fn lets(&self) -> &[(String, String)] {
        self.lets.get().map_or(&[], Vec::as_slice)
    }

    /// The expression with each `let` written out, so that one is evaluated only where it is reached. Also the
    /// variables that it then reads.
    pub(super) fn resolve(&self, source: &str) -> Result<(IdedExpr, Vec<String>), String> {
        let mut tree = syntax::parse(source)?;
        let (open, names, bytes) = Default::default();
        let mut resolver = Resolver {
            namespace: self,
            open,
            names,
            bytes,
        };
        resolver.visit(&mut tree, &mut Vec::new())?;
        Ok((tree, resolver.names))
    }
}

struct Resolver<'a> {
    namespace: &'a Namespace,
    /// The `let`s that are being written out.
    open: Vec<&'a str>,
    names: Vec<String>,
    bytes: usize,
}

/// A loop's variable gets a name that it shares with no fact that a `let` in the loop may read.
fn local(name: &str) -> String {
    format!("@local_{name}")
}

impl<'a> Resolver<'a> {
    fn visit(&mut self, tree: &mut IdedExpr, bound: &mut Vec<String>) -> Result<(), String> {
        match &mut tree.expr {
            Node::Ident(name) if bound.contains(name) => *name = local(name),
            // The parser makes such names for what a loop has gathered.
            Node::Ident(name) if name.starts_with('@') => {}
            Node::Ident(name) => match self
                .namespace
                .lets()
                .iter()
                .find(|(known, _)| known == name)
            {
                Some((name, source)) => *tree = self.written_out(name, source)?,
                None => {
                    // `session` lists the facts of its own layer.
                    if is_free_name(name) || name == "session" {
                        *name = self.namespace.qualified(name);
                    }
                    if !self.names.contains(name) {
                        self.names.push(name.clone());
                    }
                }
            },
            Node::Comprehension(repeat) => {
                self.visit(&mut repeat.iter_range, bound)?;
                let outer = bound.len();
                for name in [&mut repeat.iter_var]
                    .into_iter()
                    .chain(&mut repeat.iter_var2)
                {
                    bound.push(std::mem::replace(name, local(name)));
                }
                for child in children_mut(tree).into_iter().skip(1) {
                    self.visit(child, bound)?;
                }
                bound.truncate(outer);
            }
            _ => {
                for child in children_mut(tree) {
                    self.visit(child, bound)?;
                }
            }
        }
        Ok(())
    }

    fn written_out(&mut self, name: &'a str, source: &str) -> Result<IdedExpr, String> {
        self.bytes += source.len();
        if self.open.contains(&name) {
            return Err(format!("`{name}` is defined by itself"));
        } else if self.open.len() >= MAX_LET_DEPTH {
            return Err(format!(
                "`let`s use each other more than {MAX_LET_DEPTH} deep"
            ));
        } else if self.bytes > MAX_LET_BYTES {
            return Err("with its `let`s written out, it is longer than 256 KiB".into());
        }
        let mut tree = syntax::parse(source).map_err(|cause| format!("in `{name}`: {cause}"))?;
        self.open.push(name);
        self.visit(&mut tree, &mut Vec::new())?;
        self.open.pop();
        Ok(tree)
    }
}
