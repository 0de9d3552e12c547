//! The tree that shell text is parsed into.

use std::sync::Arc;

#[derive(PartialEq)]
pub enum Node {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
        redirects: Vec<Redirect>,
    },
    Redirected(Box<Node>, Vec<Redirect>),
    Sequence(Vec<Node>),
    /// Runs the first node, then each other one if the status so far is success (`&&`) or failure (`||`).
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Background(Box<Node>),
    Subshell(Box<Node>),
    Not(Box<Node>),
    /// Conditions with their bodies, then the `else`.
    If(Vec<(Node, Node)>, Box<Node>),
    While(Box<Node>, Box<Node>),
    For(String, Vec<Word>, Box<Node>),
    /// A subject and its clauses. Each has patterns, a body, and whether the next clauses may run too.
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
    /// The prefix is `#` for a length, and `!` for indirection.
    pub prefix: Option<char>,
    pub name: String,
    pub index: Option<Word>,
    pub operator: &'static str,
    pub operands: Vec<Word>,
}

impl Assignment {
    pub fn scalar(&self) -> Option<&Word> {
        if let Value::Scalar(word) = &self.value {
            Some(word)
        } else {
            None
        }
    }
}

impl Redirect {
    pub fn is_input(&self) -> bool {
        matches!(self, Self::File { operator, .. } if operator == "<")
    }
}
