//! What commands print. It is worked out only if something turns it into names or code.

use std::cell::{Cell, LazyCell};
use std::rc::Rc;

use super::{MOST_VALUE_BYTES, UNKNOWN};

/// A longer run of filters is not followed.
const MOST_FILTERS: usize = 100;

type Chunk<'a> = LazyCell<String, Box<dyn FnOnce() -> String + 'a>>;

/// Lists of names are kept one to a line, also where the real ones end in NUL.
#[derive(Clone, Default)]
pub struct Stream<'a> {
    chunks: Vec<Rc<Chunk<'a>>>,
    filters: usize,
}

impl<'a> Stream<'a> {
    pub fn lazy(text: impl FnOnce() -> String + 'a) -> Self {
        Self { chunks: vec![Rc::new(LazyCell::new(Box::new(text)))], filters: 0 }
    }

    pub fn of(text: String) -> Self {
        Self::lazy(|| text)
    }

    pub fn unknown() -> Self {
        Self::of(format!("{UNKNOWN}\n"))
    }

    pub fn of_lines(lines: impl FnOnce() -> Vec<String> + 'a) -> Self {
        Self::lazy(|| lines().into_iter().map(|line| line + "\n").collect())
    }

    pub fn map(&self, filter: impl FnOnce(String) -> String + 'a) -> Self {
        let input = if self.filters < MOST_FILTERS { self.clone() } else { Self::unknown() };
        Self { filters: input.filters + 1, ..Self::lazy(move || filter(input.text())) }
    }

    /// Changes or drops each line.
    pub fn map_lines(&self, filter: impl Fn(&str) -> Option<String> + 'a) -> Self {
        self.map(move |text| text.lines().filter_map(filter).map(|line| line + "\n").collect())
    }

    pub fn append(&mut self, more: Self) {
        if self.chunks.len() + more.chunks.len() < MOST_VALUE_BYTES / 64 {
            self.chunks.extend(more.chunks);
            self.filters = self.filters.max(more.filters);
        }
    }

    /// Stops just past the most that a value may hold, which its reader then refuses.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for chunk in &self.chunks {
            text.push_str(chunk);
            if text.len() > MOST_VALUE_BYTES {
                break;
            }
        }
        text
    }
}

/// Standard input, and how far `read` has come in it.
#[derive(Clone)]
pub struct Input<'a> {
    pub stream: Stream<'a>,
    text: Rc<Chunk<'a>>,
    pub position: Rc<Cell<usize>>,
    /// False until a pipe or a redirection supplies it.
    pub is_given: bool,
}

impl<'a> Input<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        let source = stream.clone();
        Self {
            stream,
            text: Rc::new(LazyCell::new(Box::new(move || source.text()))),
            position: Rc::default(),
            is_given: true,
        }
    }

    pub fn absent() -> Self {
        Self { is_given: false, ..Self::new(Stream::unknown()) }
    }

    pub fn next_line(&self) -> Option<String> {
        let line = self.text.get(self.position.get()..)?.split_inclusive('\n').next()?;
        self.position.set(self.position.get() + line.len());
        Some(line.trim_end_matches('\n').to_owned())
    }
}

pub struct Io<'a> {
    pub input: Input<'a>,
    pub output: Stream<'a>,
}

impl<'a> Io<'a> {
    pub fn reading(input: Input<'a>) -> Self {
        Self { input, output: Stream::default() }
    }
}

impl Default for Io<'_> {
    fn default() -> Self {
        Self::reading(Input::absent())
    }
}
