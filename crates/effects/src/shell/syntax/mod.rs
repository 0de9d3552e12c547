//! Shell text as a tree. The parser library is used only in this folder.

mod lower;
mod scan;
mod word;
mod zsh;

use std::sync::Arc;

pub use lower::parse;
pub use word::{unescape, until};
pub use zsh::QUALIFIERS;

use super::budget::Budget;

/// Why text could not be read, as the end of a sentence.
pub type Parsed<T> = Result<T, String>;

/// The cause when the text has overdrawn the budget.
pub const TOO_LARGE: &str = "it is too large";

/// How far into the text the reading is, and what pays for it.
#[derive(Clone, Copy)]
struct Depth<'b> {
    levels: usize,
    budget: &'b Budget,
}

impl Depth<'_> {
    fn deeper(self) -> Self {
        Self {
            levels: self.levels + 1,
            ..self
        }
    }

    fn spend(self, bytes: usize) -> Parsed<()> {
        if self.budget.spend(bytes) {
            Ok(())
        } else {
            Err(TOO_LARGE.into())
        }
    }
}

#[derive(PartialEq)]
pub enum Node {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
        redirects: Vec<Redirect>,
    },
    Redirected(Box<Node>, Vec<Redirect>),
    Sequence(Vec<Node>),
    /// The first, then each of the others if the status so far is success (`&&`) or failure (`||`).
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Background(Box<Node>),
    Subshell(Box<Node>),
    Not(Box<Node>),
    /// Conditions with their bodies, then the `else`.
    If(Vec<(Node, Node)>, Box<Node>),
    While(Box<Node>, Box<Node>),
    For(String, Vec<Word>, Box<Node>),
    /// Patterns, body, and whether the next clauses may run too.
    Case(Word, Vec<(Vec<Word>, Node, bool)>),
    Function(String, Arc<Node>),
    /// One test of `[[ ]]`: an operator and one or two operands.
    Test(String, Vec<Word>),
    /// Arithmetic. Only the substitutions in it, and the names that it may set, count.
    Arithmetic(Word),
}

#[derive(PartialEq)]
pub struct Assignment {
    pub name: String,
    pub appends: bool,
    pub value: Value,
}

#[derive(PartialEq)]
pub enum Value {
    Scalar(Word),
    List(Vec<Word>),
}

#[derive(PartialEq)]
pub enum Redirect {
    File {
        operator: String,
        descriptor: i32,
        target: Word,
    },
    /// A heredoc or a here-string.
    Text(Word),
}

pub type Word = Vec<Part>;

#[derive(PartialEq)]
pub enum Part {
    Bare(String),
    Quoted(String),
    /// What follows `~`.
    Tilde(String),
    Braces(Vec<Word>),
    Variable {
        variable: Box<Variable>,
        quoted: bool,
    },
    Output {
        command: Node,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Process(Node),
    Arithmetic(Word),
    /// `name=(…)` as an argument of `declare` and its like.
    Declaration(Box<Assignment>),
}

#[derive(PartialEq, Default)]
pub struct Variable {
    /// `#` for a length, `!` for indirection.
    pub prefix: Option<char>,
    pub name: String,
    pub index: Option<Word>,
    pub operator: &'static str,
    pub operands: Vec<Word>,
}
