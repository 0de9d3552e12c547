//! Works out which types each part of an expression may have, to find the parts that no event could make run.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr as Node, LiteralValue, operators};

use super::advice::{UNWRAP, conversion, fails_as_written, mismatch};
use super::names::{TYPE_NAMES, split_name};
use super::signatures::{Signature, Types};
use super::syntax::children;
use super::{Expr, Fact, Problem};

/// The parser turns these into loops. One that is still a call is miswritten.
const LOOPS: &[&str] = &["all", "exists", "exists_one", "existsOne", "filter", "map"];
const COMMON_FUNCTIONS: &[&str] = &[
    "all",
    "contains",
    "double",
    "duration",
    "endsWith",
    "exists",
    "exists_one",
    "filter",
    "has",
    "int",
    "lowerAscii",
    "map",
    "matches",
    "size",
    "split",
    "startsWith",
    "string",
    "sum",
    "timestamp",
    "trim",
    "upperAscii",
];

#[derive(Clone, Copy)]
struct Type {
    own: Types,
    /// The types of all that the value holds, at any depth.
    inner: Types,
}

impl Type {
    /// Any type. This also stands for a part that has been reported, so that one mistake is one problem.
    const ANY: Self = Self::within(Types::ANY);

    fn new(own: &str, inner: &str) -> Self {
        Self {
            own: Types::of(own),
            inner: Types::of(inner),
        }
    }

    /// Something that is held by a value with these inner types.
    const fn within(inner: Types) -> Self {
        Self { own: inner, inner }
    }

    fn holding(own: &str, parts: &[Self]) -> Self {
        let inner = parts
            .iter()
            .fold(Types::default(), |all, part| all | part.own | part.inner);
        // What an empty list holds is never reached, so nothing is wrong with it.
        Self {
            own: Types::of(own),
            inner: if parts.is_empty() { Types::ANY } else { inner },
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            own: self.own | other.own,
            inner: self.inner | other.inner,
        }
    }
}

/// What hookgate's own names and their fields hold.
fn given(name: &str) -> Option<Type> {
    Some(match name {
        "input" | "context" => Type::new("map", "json"),
        "result" | "item" => Type::new("json", "json"),
        "now" => Type::new("timestamp", ""),
        "amount" | "max" | "used" | "left" => Type::new("double|null", ""),
        "session" | "command" | "git" | "agent" => Type::new("map", "any"),
        "tool" | "error" | "prompt" | "added_text" | "command.program" | "command.cwd"
        | "git.branch" | "git.default_branch" | "agent.client" | "agent.type" => {
            Type::new("string", "")
        }
        "reads" | "writes" | "session.facts" | "command.args" | "git.staged" | "git.changed" => {
            Type::new("list", "string")
        }
        "session.calls" | "session.recent" => Type::new("list", "map|int|string|bool"),
        "command.pushes" => Type::new("list", "map|string|bool"),
        "command.env" => Type::new("map", "string"),
        "command.loses_work" | "command.loses_commits" | "command.runs_download" => {
            Type::new("bool", "")
        }
        "command.sql" => Type::new("list", "string"),
        "command.lost_work" | "command.lost_commits" | "command.input" => Type::new("string", ""),
        _ => return None,
    })
}

pub struct Checker<'a> {
    expr: &'a Expr,
    facts: &'a [Fact],
    signatures: &'a [Signature],
    /// The variables of the loops around this part.
    locals: Vec<(&'a str, Type)>,
    pub problems: Vec<Problem>,
    /// Names that a miswritten loop may have meant to bind.
    pub unbound: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    pub fn new(expr: &'a Expr, facts: &'a [Fact], signatures: &'a [Signature]) -> Self {
        let (locals, problems, unbound) = Default::default();
        Self {
            expr,
            facts,
            signatures,
            locals,
            problems,
            unbound,
        }
    }

    /// The types that the whole may have.
    pub fn check(&mut self, tree: &'a IdedExpr) -> Types {
        self.infer(tree).own
    }

    /// Reports a value that can be none of the `wanted` types, which `words` name.
    pub fn expect(&mut self, found: Types, wanted: &str, place: &str, words: &str) {
        if !found.may_be(wanted) {
            let help = match wanted {
                _ if found.may_be("optional") => UNWRAP.into(),
                "bool" => "Compare it with something, using `==`, `<` or `in`.".into(),
                _ => format!("Write something that gives {words}."),
            };
            self.report(format!("{place} gives {found}, not {words}"), help);
        }
    }

    fn report(&mut self, message: impl Into<String>, help: impl Into<String>) -> Type {
        self.problems
            .push(Problem::new(&self.expr.span, message, help));
        Type::ANY
    }

    fn infer(&mut self, tree: &'a IdedExpr) -> Type {
        let known = self.problems.len();
        let found = match &tree.expr {
            Node::Literal(literal) => Type::new(literal_type(literal), ""),
            Node::Ident(name) => self.named(name),
            Node::List(_) => Type::holding("list", &self.operands(tree)),
            Node::Map(_) => {
                let parts = self.operands(tree);
                for key in parts.iter().step_by(2) {
                    self.expect(
                        key.own,
                        "bool|int|uint|string",
                        "a map's key",
                        "a string, an int or a bool",
                    );
                }
                Type::holding("map", &parts)
            }
            Node::Select(select) => self.field(&select.operand, &select.field, select.test),
            Node::Comprehension(repeat) => self.repeated(repeat),
            Node::Call(call) => self.call(tree, call),
            Node::Struct(_) | Node::Unspecified => self.report(
                "there are no message types",
                "Write a map, such as `{'id': 1}`.",
            ),
        };
        if self.problems.len() == known {
            self.problems.extend(fails_as_written(tree, self.expr));
        }
        found
    }

    fn operands(&mut self, tree: &'a IdedExpr) -> Vec<Type> {
        children(tree)
            .into_iter()
            .map(|child| self.infer(child))
            .collect()
    }

    fn is_fact(&self, name: &str) -> bool {
        self.facts.iter().any(|fact| fact.name == name)
    }

    fn named(&self, name: &str) -> Type {
        match self.locals.iter().rfind(|(local, _)| *local == name) {
            Some((_, bound)) => *bound,
            None if self.is_fact(name) => Type::new("json", "json"),
            None if TYPE_NAMES.contains(&name) => Type::new("type", ""),
            None => given(split_name(name).1).unwrap_or(Type::ANY),
        }
    }

    fn field(&mut self, owner: &'a IdedExpr, field: &str, is_test: bool) -> Type {
        let (holder, own) = (
            self.infer(owner),
            match &owner.expr {
                Node::Ident(name) if !self.is_fact(name) => {
                    given(&format!("{}.{field}", split_name(name).1))
                }
                _ => None,
            },
        );
        if !holder.own.may_be("map|optional") {
            let is_method = |signature: &Signature| signature.name == field && signature.is_method;
            let help = match field {
                "length" | "len" | "count" => "Write `.size()`.".into(),
                _ if self.signatures.iter().any(is_method) => {
                    format!("Write `.{field}(…)`, with brackets.")
                }
                _ => "Only a map has fields.".into(),
            };
            self.report(format!("{} has no field `{field}`", holder.own), help)
        } else if is_test {
            Type::new("bool", "")
        } else {
            own.unwrap_or_else(|| part_of(holder))
        }
    }

    fn repeated(&mut self, repeat: &'a ComprehensionExpr) -> Type {
        let (range, start) = (
            self.infer(&repeat.iter_range),
            self.infer(&repeat.accu_init),
        );
        self.expect(
            range.own,
            "list|map",
            "what a loop runs over",
            "a list or a map",
        );
        let item = Type::within(if range.own.may_be("list|map") {
            range.inner
        } else {
            Types::ANY
        });
        // A list that the loop gathers holds only what its steps add.
        let start = Type {
            inner: Types::default(),
            ..start
        };
        self.locals
            .extend([(&*repeat.iter_var, item), (&*repeat.accu_var, start)]);
        let gathered = start.or(self.infer(&repeat.loop_step));
        self.locals.push((&repeat.accu_var, gathered));
        let result = self.infer(&repeat.result);
        self.locals.truncate(self.locals.len() - 3);
        result
    }

    fn call(&mut self, tree: &'a IdedExpr, call: &'a CallExpr) -> Type {
        let (operands, name) = (self.operands(tree), call.func_name.as_str());
        let mut conditions = |conditions: &[Type]| {
            for condition in conditions {
                self.expect(condition.own, "bool", "a condition", "true or false");
            }
            Type::new("bool", "")
        };
        match (name, operands.as_slice()) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR | operators::LOGICAL_NOT, all) => {
                conditions(all)
            }
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                conditions(&[*condition]);
                then.or(*otherwise)
            }
            (operators::EQUALS | operators::NOT_EQUALS, [left, right]) => {
                let are_numbers = left.own.may_be("number") && right.own.may_be("number");
                if !left.own.meets(right.own) && !are_numbers {
                    let help = conversion(&[left.own, right.own]);
                    self.report(
                        format!("{} is never equal to {}", left.own, right.own),
                        help,
                    );
                }
                Type::new("bool", "")
            }
            (operators::OPT_SELECT | operators::OPT_INDEX, [holder, _]) => Type {
                own: Types::of("optional"),
                inner: holder.inner | Types::of("null"),
            },
            (operators::INDEX, [holder, index]) => {
                if holder.own.may_be("map|optional")
                    || (holder.own.may_be("list") && index.own.may_be("number"))
                {
                    return part_of(*holder);
                }
                let help = "`[…]` takes a list and a number, or a map and a key.";
                self.report(
                    format!("{} cannot be indexed by {}", holder.own, index.own),
                    help,
                )
            }
            _ if name.starts_with('@') && name != operators::IN => Type::new("bool", ""),
            _ => self.function(call, &operands),
        }
    }

    fn function(&mut self, call: &'a CallExpr, operands: &[Type]) -> Type {
        let (name, is_method, operands) = match call.target.as_deref().map(|target| &target.expr) {
            Some(Node::Ident(space)) if ["optional", "strings"].contains(&space.as_str()) => {
                (format!("{space}.{}", call.func_name), false, &operands[1..])
            }
            target => (call.func_name.clone(), target.is_some(), operands),
        };
        let listed = if ["_<=_", "_>_", "_>=_"].contains(&name.as_str()) {
            operators::LESS
        } else {
            &name
        };
        let forms: Vec<_> = self
            .signatures
            .iter()
            .filter(|form| form.name == listed)
            .collect();
        let types: Vec<Types> = operands.iter().map(|operand| operand.own).collect();
        let fitting = forms.iter().filter(|form| form.takes(is_method, &types));
        let own = fitting.fold(Types::default(), |all, form| all | form.result);
        let held = operands
            .iter()
            .fold(Types::default(), |all, operand| all | operand.inner);
        match (name.as_str(), operands) {
            _ if forms.is_empty() => self.unknown(call, &name),
            _ if own.is_empty() => {
                let (message, help) = mismatch(call, &name, &forms, is_method, &types);
                self.report(message, help)
            }
            ("orValue", [optional, default]) => Type::within(optional.inner).or(*default),
            ("value", [optional]) => Type::within(optional.inner),
            ("sum", [list]) if !list.inner.may_be("int") => Type::new("double", ""),
            ("split", _) => Type::new("list", "string"),
            (operators::ADD, _) => Type { own, inner: held },
            _ => Type {
                own,
                inner: Types::ANY,
            },
        }
    }

    fn unknown(&mut self, call: &'a CallExpr, name: &str) -> Type {
        self.unbound.extend(
            call.args
                .iter()
                .filter_map(|argument| match &argument.expr {
                    Node::Ident(name) => Some(name.as_str()),
                    _ => None,
                }),
        );
        if LOOPS.contains(&name) {
            let help =
                format!("Write it after a list, as in `input.items.{name}(item, item.price > 0)`.");
            return self.report(format!("`{name}` takes a name and one expression"), help);
        } else if name == "has" {
            return self.report(
                "`has` takes one field",
                "Write it like `has(input.amount)`.",
            );
        }
        let mut known: Vec<&str> = COMMON_FUNCTIONS.to_vec();
        let all = self.signatures.iter().map(|form| form.name);
        known.extend(
            all.filter(|known| strsim::damerau_levenshtein(known, name) <= 1 && known.len() > 3),
        );
        self.problems
            .push(Problem::unknown(&self.expr.span, "function", name, &known));
        Type::ANY
    }
}

/// A field or an element. That of an optional is optional too.
fn part_of(holder: Type) -> Type {
    let optional = Types::of("optional");
    let own = match () {
        () if holder.own == optional => optional,
        () if holder.own.meets(optional) => holder.inner | optional,
        () => holder.inner,
    };
    Type { own, ..holder }
}

fn literal_type(literal: &LiteralValue) -> &'static str {
    match literal {
        LiteralValue::Boolean(_) => "bool",
        LiteralValue::Bytes(_) => "bytes",
        LiteralValue::Double(_) => "double",
        LiteralValue::Int(_) => "int",
        LiteralValue::Null => "null",
        LiteralValue::String(_) => "string",
        LiteralValue::UInt(_) => "uint",
    }
}
