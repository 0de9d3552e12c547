//! What commands print. It is worked out only if something turns it into names or code.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use super::budget::Budget;
use super::exposure::Sources;
use super::{UNKNOWN, World, exposure};

/// A stream may pass through this many filters, since each takes stack to work out and to drop.
const MAX_FILTERS: usize = 100;
/// What it costs to visit a part, of which a few lines can make millions.
const VISIT_BYTES: usize = 128;

type Maker<'a> = Box<dyn FnOnce(&Budget) -> String + 'a>;

enum Part<'a> {
    Text(Cell<Option<Maker<'a>>>, OnceCell<String>),
    Joined(Stream<'a>, Stream<'a>),
}

/// Lists of names are kept one to a line, also where the real ones end in NUL. Clones share their parts.
#[derive(Clone, Default)]
pub struct Stream<'a> {
    root: Option<Rc<Part<'a>>>,
    filters: usize,
    pub sources: Sources,
}

impl<'a> Stream<'a> {
    fn made_by(maker: impl FnOnce(&Budget) -> String + 'a, filters: usize) -> Self {
        Self {
            root: Some(Rc::new(Part::Text(
                Cell::new(Some(Box::new(maker))),
                OnceCell::new(),
            ))),
            filters,
            sources: Sources::default(),
        }
    }

    pub fn lazy(text: impl FnOnce() -> String + 'a) -> Self {
        Self::made_by(|_| text(), 0)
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
        let input = (self.filters < MAX_FILTERS).then(|| self.clone());
        let filters = input.as_ref().map_or(0, |input| input.filters + 1);
        let maker = move |budget: &Budget| match input {
            Some(input) => filter(input.whole(budget)),
            None => {
                budget.overdraw();
                String::new()
            }
        };
        Self::made_by(maker, filters).holding(self.sources.clone())
    }

    pub fn holding(mut self, sources: Sources) -> Self {
        self.sources = sources;
        self
    }

    /// Changes or drops each line.
    pub fn map_lines(&self, filter: impl Fn(&str) -> Option<String> + 'a) -> Self {
        self.map(move |text| {
            text.lines()
                .filter_map(filter)
                .map(|line| line + "\n")
                .collect()
        })
    }

    pub fn append(&mut self, more: Self) {
        let mut sources = std::mem::take(&mut self.sources);
        sources.add(&more.sources);
        if self.root.is_none() {
            *self = more;
        } else if more.root.is_some() {
            let filters = self.filters.max(more.filters);
            *self = Self {
                root: Some(Rc::new(Part::Joined(std::mem::take(self), more))),
                filters,
                sources: Sources::default(),
            };
        }
        self.sources = sources;
    }

    pub fn text(&self, world: &World) -> String {
        exposure::tagged(world, self.whole(&world.budget), &self.sources)
    }

    fn whole(&self, budget: &Budget) -> String {
        let (mut whole, mut ahead) = (String::new(), vec![self]);
        while let Some(stream) = ahead.pop().filter(|_| budget.spend(VISIT_BYTES)) {
            match stream.root.as_deref() {
                Some(Part::Joined(first, second)) => ahead.extend([second, first]),
                Some(Part::Text(maker, text)) => {
                    let text = text
                        .get_or_init(|| maker.take().map(|make| make(budget)).unwrap_or_default());
                    if budget.has_room_for(whole.len() + text.len()) && budget.spend(2 * text.len())
                    {
                        whole.push_str(text);
                    }
                }
                None => {}
            }
        }
        if budget.is_overdrawn() {
            String::new()
        } else {
            whole
        }
    }
}

/// A stream is dropped without recursion, since a long script makes a deep tree.
impl Drop for Stream<'_> {
    fn drop(&mut self) {
        let (mut next, mut ahead) = (self.root.take(), Vec::new());
        while let Some(part) = next {
            if let Some(Part::Joined(mut first, mut second)) = Rc::into_inner(part) {
                ahead.extend(first.root.take().into_iter().chain(second.root.take()));
            }
            next = ahead.pop();
        }
    }
}

/// Standard input, and how far `read` has come in it.
#[derive(Clone)]
pub struct Input<'a> {
    pub stream: Stream<'a>,
    text: Rc<OnceCell<String>>,
    pub position: Rc<Cell<usize>>,
    /// Whether a pipe or a redirection supplies the input.
    pub is_given: bool,
}

impl<'a> Input<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        Self {
            stream,
            text: Rc::default(),
            position: Rc::default(),
            is_given: true,
        }
    }

    pub fn absent() -> Self {
        Self {
            is_given: false,
            ..Self::new(Stream::unknown())
        }
    }

    pub fn next_line(&self, world: &World) -> Option<String> {
        let line = self
            .text
            .get_or_init(|| self.stream.text(world))
            .get(self.position.get()..)?
            .split_inclusive('\n')
            .next()?;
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
        Self {
            input,
            output: Stream::default(),
        }
    }
}

impl Default for Io<'_> {
    fn default() -> Self {
        Self::reading(Input::absent())
    }
}
