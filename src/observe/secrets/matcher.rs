//! Finds every spelling and shape in a text, in one pass.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::nfa::{contiguous, noncontiguous};

use super::shapes::{self, Shape};
use super::spellings::{self, Spelling};
use super::values::Value;

/// After this much text the automaton of all probes repays its building.
const LONG_TEXT_BYTES: usize = 512 << 10;
/// A DFA takes about a kilobyte for each probe.
const MAX_DFA_PROBES: usize = 20_000;
/// So few are quicker to search one by one.
const FEW_PROBES: usize = 16;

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
    dfa: OnceLock<Option<DFA>>,
    nfa: OnceLock<Option<contiguous::NFA>>,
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
            dfa: OnceLock::new(),
            nfa: OnceLock::new(),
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
        if !is_long {
            let trigrams = Trigrams::of(text);
            probes.retain(|(_, bytes)| trigrams.may_hold(bytes));
        }
        let patterns = probes.iter().map(|(_, bytes)| bytes);
        let found = &mut |index: usize, at| visit(&probes[index].0, at);
        let searched = match probes.len() {
            count if count <= FEW_PROBES => None,
            _ if !is_long => {
                let nfa = noncontiguous::NFA::builder()
                    .prefilter(false)
                    .build(patterns);
                search(nfa.ok().as_ref(), text, found)
            }
            ..=MAX_DFA_PROBES => {
                let build = || DFA::builder().prefilter(false).build(patterns).ok();
                search(self.dfa.get_or_init(build).as_ref(), text, found)
            }
            _ => {
                let build = || {
                    contiguous::NFA::builder()
                        .prefilter(false)
                        .build(patterns)
                        .ok()
                };
                search(self.nfa.get_or_init(build).as_ref(), text, found)
            }
        };
        if searched.is_none() {
            for (index, (_, bytes)) in probes.iter().enumerate() {
                memchr::memmem::find_iter(text, bytes).for_each(|at| found(index, at));
            }
        }
    }
}

/// Gives each pattern's index and start, in any order. `None` if the library could not hold the patterns.
fn search(
    automaton: Option<&impl Automaton>,
    text: &[u8],
    found: &mut dyn FnMut(usize, usize),
) -> Option<()> {
    // Each step waits for memory, so several parts of the text are stepped through side by side.
    const PARTS: usize = 8;
    let (automaton, length) = (automaton?, text.len().div_ceil(PARTS));
    let mut states = [automaton.start_state(Anchored::No).ok()?; PARTS];
    for step in 0..length + automaton.max_pattern_len() {
        for (part, state) in states.iter_mut().enumerate() {
            let at = part * length + step;
            let Some(byte) = text.get(at) else { break };
            *state = automaton.next_state(Anchored::No, *state, *byte);
            if automaton.is_match(*state) {
                for index in 0..automaton.match_len(*state) {
                    let pattern = automaton.match_pattern(*state, index);
                    let start = at + 1 - automaton.pattern_len(pattern);
                    if start < (part + 1) * length {
                        found(pattern.as_usize(), start);
                    }
                }
            }
        }
    }
    Some(())
}

/// A Bloom filter of each three bytes in a text. It rules out nearly every probe before anything is built.
pub struct Trigrams([u64; 1024]);

impl Trigrams {
    pub fn of(text: &[u8]) -> Self {
        let mut words = [0; 1024];
        Self::places(text).for_each(|(word, bit)| words[word] |= bit);
        Self(words)
    }

    pub fn may_hold(&self, probe: &[u8]) -> bool {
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

#[test]
fn the_search_in_parts_finds_what_the_librarys_own_does() {
    let dfa = DFA::new(["ab", "abab", "b", "bbabbab"]).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for length in 0..200 {
        let text: Vec<u8> = (0..length).map(|_| random.u8(b'a'..=b'b')).collect();
        let mut ours = Vec::new();
        search(Some(&dfa), &text, &mut |index, at| ours.push((index, at)));
        let theirs = dfa
            .try_find_overlapping_iter(aho_corasick::Input::new(&text))
            .unwrap();
        let mut theirs: Vec<_> = theirs
            .map(|found| (found.pattern().as_usize(), found.start()))
            .collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs);
    }
}
