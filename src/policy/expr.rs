//! CEL expressions, compiled on first use.

use std::cell::OnceCell;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr as Node};
use cel::parser::PrattParser;
use cel::{Env, IdedExpr};

use super::Span;
use crate::protocol::MAX_NESTING;
use crate::text;

/// What hookgate itself gives to expressions, each in its own places.
pub const VARIABLES: &[&str] =
    &["input", "tool", "now", "session", "result", "error", "item", "amount", "max", "used", "left"];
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
const KEYWORDS: &str = "as break const continue else false for function if import in let loop namespace null package \
                        return true var void while";

/// CEL's standard functions, and its string extensions such as `lowerAscii`.
pub fn environment() -> Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut environment = Env::stdlib();
        // Fails only for a function that is declared twice, and leaves the first in place.
        let _ = cel::extensions::strings(&mut environment);
        Arc::new(environment)
    });
    ENVIRONMENT.clone()
}

/// Whether a fact may take this name.
pub fn is_free_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !VARIABLES.iter().chain(TYPE_NAMES).copied().chain(KEYWORDS.split(' ')).any(|taken| taken == name)
}

pub struct Expr {
    pub source: String,
    pub span: Span,
    compiled: OnceCell<Result<Compiled, String>>,
}

pub struct Compiled {
    pub tree: IdedExpr,
    /// The variables it reads, so that only those are fetched.
    pub names: Vec<String>,
}

impl Expr {
    pub fn new(source: &str, span: Span) -> Self {
        Self { source: source.trim().to_owned(), span, compiled: OnceCell::new() }
    }

    pub fn compiled(&self) -> Result<&Compiled, &str> {
        self.compiled.get_or_init(|| compile(&self.source)).as_ref().map_err(String::as_str)
    }
}

fn compile(source: &str) -> Result<Compiled, String> {
    let parser = PrattParser::new().max_recursion_depth(MAX_NESTING as u16).enable_optional_syntax(true);
    let tree = parser.parse(source).map_err(|failure| {
        text::brief(failure.errors.first().map_or("", |first| first.msg.trim_start_matches("Syntax error: ")))
    })?;
    let mut names = Vec::new();
    free_names(&tree, &mut Vec::new(), &mut names);
    Ok(Compiled { tree, names })
}

fn free_names<'a>(tree: &'a IdedExpr, bound: &mut Vec<&'a str>, names: &mut Vec<String>) {
    match &tree.expr {
        Node::Ident(name) if !bound.contains(&name.as_str()) && !names.contains(name) => names.push(name.clone()),
        Node::Comprehension(repeat) => {
            free_names(&repeat.iter_range, bound, names);
            let outer = bound.len();
            bound.extend([&repeat.iter_var, &repeat.accu_var].into_iter().chain(&repeat.iter_var2).map(String::as_str));
            children(tree).into_iter().skip(1).for_each(|child| free_names(child, bound, names));
            bound.truncate(outer);
        }
        _ => children(tree).into_iter().for_each(|child| free_names(child, bound, names)),
    }
}

pub fn children(tree: &IdedExpr) -> Vec<&IdedExpr> {
    match &tree.expr {
        Node::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Node::Comprehension(c) => vec![&c.iter_range, &c.accu_init, &c.loop_cond, &c.loop_step, &c.result],
        Node::List(list) => list.elements.iter().collect(),
        Node::Select(select) => vec![&select.operand],
        Node::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Node::Ident(_) | Node::Literal(_) | Node::Struct(_) | Node::Unspecified => Vec::new(),
    }
}
