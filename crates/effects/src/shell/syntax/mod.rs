//! Shell text as a tree. The parser library is used only in this folder.

mod lower;
mod scan;
mod tree;
mod word;
mod zsh;

pub use tree::{Assignment, Node, Part, Redirect, Value, Variable, Word};
pub use word::{unescape, until};
pub use zsh::QUALIFIERS;

use super::budget::Budget;

/// Why text could not be read, as the end of a sentence.
pub type Parsed<T> = Result<T, String>;

/// The cause when the text has overdrawn the budget.
pub const TOO_LARGE: &str = "it is too large";
/// Text up to this length cannot use up the caller's stack.
const SHORT_TEXT: usize = 1 << 10;
/// This much stack is enough for the nesting that the library itself limits.
const BASE_STACK: usize = 16 << 20;
/// The stack is only address space until the nesting reaches it, so the limit can be large.
const MAX_STACK: usize = 1 << 30;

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

pub fn parse(text: &str, budget: &Budget) -> Parsed<Node> {
    let depth = Depth { levels: 0, budget };
    if text.len() <= SHORT_TEXT {
        return script(text, depth);
    }
    let stack = stack_for(text);
    std::thread::scope(|threads| {
        let thread = (stack <= MAX_STACK).then(|| std::thread::Builder::new().stack_size(stack));
        let Some(parser) =
            thread.and_then(|thread| thread.spawn_scoped(threads, || script(text, depth)).ok())
        else {
            budget.overdraw();
            return Err(TOO_LARGE.into());
        };
        parser.join().map_err(|_| "the parser failed".to_owned())?
    })
}

/// The library recurses without a bound on brackets and on chains of operators, such as `[[ ! ! !` and `a; b; c`.
/// Those in quotes and heredocs count too, so that this holds wherever the library takes them to end.
fn stack_for(text: &str) -> usize {
    // Operators nest only after `((` or `[[`, which a line continuation may split.
    let start = |opener: &str, split: &str| {
        [opener, split]
            .iter()
            .filter_map(|mark| text.find(mark))
            .min()
    };
    let (sums, tests) = (
        start("((", "(\\\n").unwrap_or(text.len()),
        start("[[", "[\\\n").unwrap_or(text.len()),
    );
    let frames = |(at, byte)| match byte {
        b'(' if at > tests => 16 << 10,
        b'?' if at > sums => 8 << 10,
        b'(' => 4 << 10,
        b'!' if at > sums.min(tests) => 8 << 10,
        b'{' if text[..at].ends_with(['$', '\n']) => 8 << 10,
        b'=' | b'*' | b'+' | b'-' | b'~' if at > sums => 4 << 10,
        b',' | b'<' | b'>' | b'/' | b'%' | b'^' | b'[' if at > sums => 1 << 10,
        b'\n' | b';' | b'&' | b'|' => 512,
        _ => 0,
    };
    text.bytes()
        .enumerate()
        .map(frames)
        .fold(BASE_STACK, usize::saturating_add)
}

/// Parses a whole text, or a substitution that a word holds.
fn script(text: &str, depth: Depth) -> Parsed<Node> {
    let (_tree, mut respellings) = scan::pay_for(text.as_bytes(), depth)?;
    // `!(…)` is a negated subshell, unless the script has switched extended globs on.
    let has_extglob = text.contains("extglob");
    respellings.retain(|(stretch, _)| !has_extglob || !text[stretch.clone()].starts_with('('));
    let nodes = if respellings.is_empty() {
        rable::parse(text, has_extglob)
    } else {
        rable::parse(&zsh::respell(text, respellings), has_extglob)
    };
    let nodes = nodes.map_err(|error| {
        format!(
            "{} on line {}",
            hookgate_core::text::brief(error.message()),
            error.line()
        )
    })?;
    Ok(Node::Sequence(
        nodes
            .iter()
            .map(|parsed| lower::node(parsed, depth))
            .collect::<Parsed<_>>()?,
    ))
}
