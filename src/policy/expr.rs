//! CEL expressions, compiled on first use.

use std::cell::OnceCell;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr as Node, operators};
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};

use crate::model::{MAX_NESTING, Span, text};

/// What hookgate itself gives to expressions, each in its own places.
pub const VARIABLES: &[&str] = &[
    "input", "tool", "now", "session", "result", "error", "item", "amount", "max", "used", "left",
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

/// Says whether the time for an event is over.
pub type IsLate = Arc<dyn Fn() -> bool + Send + Sync>;

/// No policy can call this, since `@` starts no identifier.
const IN_TIME: &str = "@in_time";

/// What expressions are evaluated in, with no variable set yet.
pub fn context(is_late: IsLate) -> Context<'static, 'static> {
    let mut context = Context::with_env(environment());
    let in_time = move || {
        if is_late() {
            Err(ExecutionError::function_error(IN_TIME, ""))
        } else {
            Ok(true)
        }
    };
    // Fails only for a name that is taken.
    let _ = context.add_function(IN_TIME, in_time);
    context
}

/// Makes each loop look at the clock when it starts, since loops within loops could run for minutes.
fn check_time_in_loops(tree: &mut IdedExpr) {
    let call = |name: &str, args| IdedExpr {
        id: 0,
        expr: Node::Call(CallExpr {
            func_name: name.into(),
            target: None,
            args,
        }),
    };
    match &mut tree.expr {
        Node::Comprehension(repeat) => {
            [&mut repeat.iter_range, &mut repeat.loop_step]
                .into_iter()
                .for_each(check_time_in_loops);
            let start = repeat.accu_init.clone();
            repeat.accu_init = call(
                operators::CONDITIONAL,
                vec![call(IN_TIME, Vec::new()), start.clone(), start],
            );
        }
        Node::Call(call) => call
            .target
            .as_deref_mut()
            .into_iter()
            .chain(&mut call.args)
            .for_each(check_time_in_loops),
        Node::List(list) => list.elements.iter_mut().for_each(check_time_in_loops),
        Node::Select(select) => check_time_in_loops(&mut select.operand),
        _ => {}
    }
}

/// Whether a fact may take this name.
pub fn is_free_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !VARIABLES
            .iter()
            .chain(TYPE_NAMES)
            .copied()
            .chain(KEYWORDS.split(' '))
            .any(|taken| taken == name)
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
        Self {
            source: source.trim().to_owned(),
            span,
            compiled: OnceCell::new(),
        }
    }

    pub fn compiled(&self) -> Result<&Compiled, &str> {
        self.compiled
            .get_or_init(|| compile(&self.source))
            .as_ref()
            .map_err(String::as_str)
    }
}

fn compile(source: &str) -> Result<Compiled, String> {
    let parser = PrattParser::new()
        .max_recursion_depth(MAX_NESTING as u16)
        .enable_optional_syntax(true);
    let mut tree = parser.parse(source).map_err(|failure| {
        text::brief(
            failure
                .errors
                .first()
                .map_or("", |first| first.msg.trim_start_matches("Syntax error: ")),
        )
    })?;
    let mut names = Vec::new();
    free_names(&tree, &mut Vec::new(), &mut names);
    check_time_in_loops(&mut tree);
    Ok(Compiled { tree, names })
}

impl Compiled {
    /// Whether it may read this field of a variable.
    pub fn reads_field(&self, variable: &str, field: &str) -> bool {
        fn reads(tree: &IdedExpr, variable: &str, field: &str) -> bool {
            let is_variable =
                |tree: &IdedExpr| matches!(&tree.expr, Node::Ident(name) if name == variable);
            match &tree.expr {
                Node::Select(select) if is_variable(&select.operand) => select.field == field,
                _ => {
                    is_variable(tree)
                        || children(tree)
                            .into_iter()
                            .any(|child| reads(child, variable, field))
                }
            }
        }
        reads(&self.tree, variable, field)
    }
}

fn free_names<'a>(tree: &'a IdedExpr, bound: &mut Vec<&'a str>, names: &mut Vec<String>) {
    match &tree.expr {
        Node::Ident(name) if !bound.contains(&name.as_str()) && !names.contains(name) => {
            names.push(name.clone())
        }
        Node::Comprehension(repeat) => {
            free_names(&repeat.iter_range, bound, names);
            let outer = bound.len();
            bound.extend(
                [&repeat.iter_var, &repeat.accu_var]
                    .into_iter()
                    .chain(&repeat.iter_var2)
                    .map(String::as_str),
            );
            children(tree)
                .into_iter()
                .skip(1)
                .for_each(|child| free_names(child, bound, names));
            bound.truncate(outer);
        }
        _ => children(tree)
            .into_iter()
            .for_each(|child| free_names(child, bound, names)),
    }
}

pub fn children(tree: &IdedExpr) -> Vec<&IdedExpr> {
    match &tree.expr {
        Node::Call(call) => call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect(),
        Node::Comprehension(c) => vec![
            &c.iter_range,
            &c.accu_init,
            &c.loop_cond,
            &c.loop_step,
            &c.result,
        ],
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
