//! CEL expressions, compiled on first use.

use std::cell::OnceCell;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr as Node, SelectExpr, operators};
use cel::{Context, Env, ExecutionError, IdedExpr};

use super::names::Namespace;
use super::syntax::{children, children_mut};
use crate::Span;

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
    children_mut(tree).into_iter().for_each(check_time_in_loops);
    if let Node::Comprehension(repeat) = &mut tree.expr {
        let start = repeat.accu_init.clone();
        repeat.accu_init = call(
            operators::CONDITIONAL,
            vec![call(IN_TIME, Vec::new()), start.clone(), start],
        );
    }
}

pub struct Expr {
    pub source: String,
    pub span: Span,
    pub namespace: Arc<Namespace>,
    compiled: OnceCell<Result<Compiled, String>>,
}

pub struct Compiled {
    pub tree: IdedExpr,
    /// The variables it reads, so that only those are fetched. Each has its namespace's prefix.
    pub names: Vec<String>,
}

impl Expr {
    pub fn new(source: &str, span: Span, namespace: &Arc<Namespace>) -> Self {
        Self {
            source: source.trim().to_owned(),
            span,
            namespace: namespace.clone(),
            compiled: OnceCell::new(),
        }
    }

    pub fn compiled(&self) -> Result<&Compiled, &str> {
        self.compiled
            .get_or_init(|| {
                let (mut tree, names) = self.namespace.resolve(&self.source)?;
                check_time_in_loops(&mut tree);
                Ok(Compiled { tree, names })
            })
            .as_ref()
            .map_err(String::as_str)
    }

    /// Whether it reads this variable or fact. It is compiled only if its text leaves that open.
    pub fn mentions(&self, name: &str) -> bool {
        (self.source.contains(name) || !self.namespace.lets().is_empty())
            && self
                .compiled()
                .is_ok_and(|compiled| compiled.names.contains(&self.namespace.qualified(name)))
    }
}

impl Compiled {
    /// Whether it may read this field of a variable.
    pub fn reads_field(&self, variable: &str, field: &str) -> bool {
        reads(&self.tree, variable, &|select| select.field == field)
    }

    /// Whether it could miss the field and still give a value, as `has(git.branch)` or `size(git)` would.
    pub fn tolerates_missing(&self, variable: &str, field: &str) -> bool {
        reads(&self.tree, variable, &|select| {
            select.test && select.field == field
        })
    }
}

/// Whether the variable is used as a whole, or in a selection that counts.
fn reads(tree: &IdedExpr, variable: &str, counts: &dyn Fn(&SelectExpr) -> bool) -> bool {
    let is_variable = |tree: &IdedExpr| matches!(&tree.expr, Node::Ident(name) if name == variable);
    match &tree.expr {
        Node::Select(select) if is_variable(&select.operand) => counts(select),
        _ => {
            is_variable(tree)
                || children(tree)
                    .into_iter()
                    .any(|child| reads(child, variable, counts))
        }
    }
}
