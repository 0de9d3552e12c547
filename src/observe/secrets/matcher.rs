//! Finds every spelling and shape in a text, in one pass.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::shapes::{self, Shape};
use super::spellings::{self, Spelling};
use super::values::Value;

/// After this much text the automaton of all probes repays its building.
const LONG_TEXT_BYTES: usize = 512 << 10;
/// A DFA takes about a kilobyte for each probe.
const MAX_DFA_PROBES: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The index of a value.
    Value(usize),
    Shape(&'static str),
}

#[derive(PartialEq)]
pub struct Hit {
    pub range: Range<usize>,
    pub kind: Kind,
}

pub struct Scan {
    /// By start, the longest first.
    pub hits: Vec<Hit>,
    /// More text changes nothing that starts before this.
    pub decided: usize,
    /// The next scan needs the text from here on, and a little before.
    pub needed: usize,
}

enum Probe {
    Spelling { index: usize, offset: usize },
    Shape(Shape),
}

pub struct Matcher {
    spellings: Vec<Spelling>,
    probes: Vec<(Probe, Vec<u8>)>,
    scanned: AtomicUsize,
    complete: OnceLock<Option<AhoCorasick>>,
}

impl Matcher {
    pub fn new<'v>(values: impl Iterator<Item = &'v Value>) -> Self {
        let spellings: Vec<_> = values
            .enumerate()
            .flat_map(|(index, value)| spellings::of(index, value))
            .collect();
        let mut probes: Vec<_> = shapes::all()
            .map(|shape| (Probe::Shape(shape), shape.prefix.into()))
            .collect();
        for (index, spelling) in spellings.iter().enumerate() {
            probes.extend(
                spelling
                    .probes()
                    .map(|(offset, bytes)| (Probe::Spelling { index, offset }, bytes.into())),
            );
        }
        Self {
            spellings,
            probes,
            scanned: AtomicUsize::new(0),
            complete: OnceLock::new(),
        }
    }

    pub fn scan(&self, text: &[u8], is_whole: bool) -> Scan {
        let mut scan = Scan {
            hits: Vec::new(),
            decided: text.len(),
            needed: text.len(),
        };
        self.each_probe(text, &mut |probe, at| match *probe {
            Probe::Spelling { index, offset } => {
                let (spelling, kind) = (
                    &self.spellings[index],
                    Kind::Value(self.spellings[index].value),
                );
                scan.hits.extend(
                    spelling
                        .find(text, at, offset)
                        .map(|range| Hit { range, kind }),
                );
            }
            Probe::Shape(shape) => {
                let (found, kind) = (shape.find(text, at), Kind::Shape(shape.name));
                scan.hits
                    .extend(found.ranges.into_iter().map(|range| Hit { range, kind }));
                if let Some(undecided) = found.undecided.filter(|_| !is_whole) {
                    (scan.decided, scan.needed) =
                        (scan.decided.min(undecided), scan.needed.min(at));
                }
            }
        });
        if !is_whole {
            let spellings = self
                .spellings
                .iter()
                .filter_map(|spelling| spelling.begun(text));
            let shapes = shapes::all().filter_map(|shape| shape.begun(text));
            scan.decided = spellings.chain(shapes).fold(scan.decided, usize::min);
            scan.needed = scan.needed.min(scan.decided);
        }
        scan.hits
            .sort_by_key(|hit| (hit.range.start, Reverse(hit.range.end), hit.kind));
        scan.hits.dedup();
        scan
    }

    fn each_probe(&self, text: &[u8], visit: &mut dyn FnMut(&Probe, usize)) {
        let is_long =
            self.scanned.fetch_add(text.len(), Ordering::Relaxed) + text.len() > LONG_TEXT_BYTES;
        let mut probes: Vec<_> = self.probes.iter().collect();
        let partial;
        let automaton = if is_long {
            let kind = match probes.len() {
                ..=MAX_DFA_PROBES => AhoCorasickKind::DFA,
                _ => AhoCorasickKind::ContiguousNFA,
            };
            self.complete.get_or_init(|| automaton(&probes, kind))
        } else {
            let trigrams = Trigrams::of(text);
            probes.retain(|(_, bytes)| trigrams.may_hold(bytes));
            partial = automaton(&probes, AhoCorasickKind::NoncontiguousNFA);
            &partial
        };
        match automaton {
            Some(automaton) => automaton
                .find_overlapping_iter(text)
                .for_each(|found| visit(&probes[found.pattern().as_usize()].0, found.start())),
            None => probes.iter().for_each(|(probe, bytes)| {
                memchr::memmem::find_iter(text, bytes).for_each(|at| visit(probe, at));
            }),
        }
    }
}

/// None for a few probes, which are quicker to search one by one, and for more than the library can hold.
fn automaton(probes: &[&(Probe, Vec<u8>)], kind: AhoCorasickKind) -> Option<AhoCorasick> {
    let patterns = probes.iter().map(|(_, bytes)| bytes);
    let build = || {
        AhoCorasick::builder()
            .kind(Some(kind))
            .prefilter(false)
            .build(patterns)
            .ok()
    };
    (probes.len() > 16).then(build).flatten()
}

/// A Bloom filter of each three bytes in a text. It rules out nearly every probe before anything is built.
struct Trigrams([u64; 1024]);

impl Trigrams {
    fn of(text: &[u8]) -> Self {
        let mut words = [0; 1024];
        Self::places(text).for_each(|(word, bit)| words[word] |= bit);
        Self(words)
    }

    fn may_hold(&self, probe: &[u8]) -> bool {
        Self::places(probe).all(|(word, bit)| self.0[word] & bit != 0)
    }

    fn places(text: &[u8]) -> impl Iterator<Item = (usize, u64)> {
        text.windows(3).map(|three| {
            let hash = u32::from_le_bytes([three[0], three[1], three[2], 0])
                .wrapping_mul(0x9e37_79b1)
                >> 16;
            (hash as usize / 64, 1 << (hash % 64))
        })
    }
}
