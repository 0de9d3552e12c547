//! What commands print. It is worked out only if something turns it into names or code.

use std::cell::{Cell, LazyCell};
use std::rc::Rc;

use super::{MAX_VALUE_BYTES, UNKNOWN, World};

const MAX_FILTERS: usize = 100;
const MAX_CHUNKS: usize = MAX_VALUE_BYTES / 64;

/// `None` if it is too long to follow.
type Chunk<'a> = LazyCell<Option<String>, Box<dyn FnOnce() -> Option<String> + 'a>>;

/// Lists of names are kept one to a line, also where the real ones end in NUL.
#[derive(Clone, Default)]
pub struct Stream<'a> {
    chunks: Vec<Rc<Chunk<'a>>>,
    filters: usize,
}

impl<'a> Stream<'a> {
    fn chunk(text: impl FnOnce() -> Option<String> + 'a) -> Self {
        Self { chunks: vec![Rc::new(LazyCell::new(Box::new(text)))], filters: 0 }
    }

    pub fn lazy(text: impl FnOnce() -> String + 'a) -> Self {
        Self::chunk(|| Some(text()))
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
        let input = if self.filters < MAX_FILTERS { self.clone() } else { Self::chunk(|| None) };
        Self { filters: input.filters + 1, ..Self::chunk(move || input.whole().map(filter)) }
    }

    /// Changes or drops each line.
    pub fn map_lines(&self, filter: impl Fn(&str) -> Option<String> + 'a) -> Self {
        self.map(move |text| text.lines().filter_map(filter).map(|line| line + "\n").collect())
    }

    pub fn append(&mut self, more: Self) {
        if self.chunks.len() + more.chunks.len() < MAX_CHUNKS {
            self.chunks.extend(more.chunks);
            self.filters = self.filters.max(more.filters);
        } else {
            *self = Self::chunk(|| None);
        }
    }

    pub fn text(&self, world: &World) -> String {
        world.within_limits(self.whole())
    }

    fn whole(&self) -> Option<String> {
        self.chunks.iter().try_fold(String::new(), |text, chunk| {
            Some(text + chunk.as_deref()?).filter(|text| text.len() <= MAX_VALUE_BYTES)
        })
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
            text: Rc::new(LazyCell::new(Box::new(move || source.whole()))),
            position: Rc::default(),
            is_given: true,
        }
    }

    pub fn absent() -> Self {
        Self { is_given: false, ..Self::new(Stream::unknown()) }
    }

    pub fn next_line(&self, world: &World) -> Option<String> {
        let line =
            world.within_limits(self.text.as_deref()).get(self.position.get()..)?.split_inclusive('\n').next()?;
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
