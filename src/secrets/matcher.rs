//! Finds every spelling, digest and shape in a text, in one pass.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::digests::Digest;
use super::hashes::{HASH_BITS, LONG_HASH_BITS, hash, hash_of_window, long_hash, window};
use super::shapes::{self, Shape};
use super::spellings::{self, PROBE_BYTES, Spelling};
use super::values::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// The index of a value.
    Value(usize),
    Shape(Shape),
}

#[derive(PartialEq)]
pub struct Hit {
    /// The bytes that are hidden.
    pub range: Range<usize>,
    /// Where the name, the `#` or the URL starts that makes it a hit.
    pub context: usize,
    pub of: Match,
}

#[derive(Default)]
pub struct Scan {
    /// The hits are sorted by their start, the longest first.
    pub hits: Vec<Hit>,
    /// More text changes nothing that starts before this.
    pub decided: usize,
    /// The next scan needs the text from here on, and a little before.
    pub needed: usize,
    /// The text may hold one of the values that have not been read.
    pub may_have_unread: bool,
}

/// What is compared where four bytes have a certain hash.
#[derive(Clone, Copy)]
enum Probe {
    Spelling {
        index: usize,
        offset: usize,
        window: u32,
    },
    Digest {
        value: usize,
        digest: Digest,
    },
    Shape(Shape),
    /// The [long hash](long_hash) of a probe of a value that has not been read.
    Unread(u32),
}

pub struct Matcher {
    pub values: Vec<Value>,
    spellings: Vec<(usize, Spelling)>,
    probes: Vec<Probe>,
    links: Vec<Link>,
    /// One bit for each hash.
    has_hash: Box<[u64; 1 << (HASH_BITS - 6)]>,
    /// For each word of that table, the index in `links` of the newest link with one of the word's hashes.
    newest: Vec<u32>,
}

/// One hash of one probe.
#[derive(Clone, Copy, Default)]
struct Link {
    hash: u32,
    probe: u32,
    /// The index of the previous link of the same word. The link at 0 ends every chain.
    earlier: u32,
}

/// Each text that holds one of these values has four bytes with one of these hashes.
pub fn probes(values: &[Value]) -> BTreeSet<u32> {
    let spellings = Vec::from_iter(values.iter().flat_map(spellings::of));
    let probes = spellings.iter().flat_map(Spelling::probes);
    probes.map(|(_, bytes)| long_hash(window(bytes))).collect()
}

impl Default for Matcher {
    fn default() -> Self {
        let mut matcher = Self {
            values: Vec::new(),
            spellings: Vec::new(),
            probes: Vec::new(),
            links: vec![Link::default()],
            has_hash: Box::new([0; _]),
            newest: vec![0; 1 << (HASH_BITS - 6)],
        };
        for shape in shapes::all() {
            match *shape.prefix.as_bytes() {
                [a, b, c] => {
                    let hashes = (b'!'..=b'z').map(|next| hash(&[a, b, c, next]));
                    matcher.add_probe(Probe::Shape(shape), hashes);
                }
                _ => matcher.add_probe(Probe::Shape(shape), [hash(shape.prefix.as_bytes())]),
            }
        }
        matcher
    }
}

impl Matcher {
    /// A value is found by its text, or else by its digests.
    pub fn add(&mut self, values: impl IntoIterator<Item = (Value, Vec<Digest>)>) {
        for (value, digests) in values {
            let number = self.values.len();
            for spelling in spellings::of(&value) {
                let index = self.spellings.len();
                for (offset, bytes) in spelling.probes() {
                    self.add_probe(
                        Probe::Spelling {
                            index,
                            offset,
                            window: window(bytes),
                        },
                        [hash(bytes)],
                    );
                }
                self.spellings.push((number, spelling));
            }
            for digest in digests {
                self.add_probe(
                    Probe::Digest {
                        value: number,
                        digest,
                    },
                    [digest.start],
                );
            }
            self.values.push(value);
        }
    }

    /// Has a scan tell whether its text may hold a value with these [`probes`].
    pub fn add_unread(&mut self, probes: &[u32]) {
        for probe in probes {
            self.add_probe(
                Probe::Unread(*probe),
                [probe >> (LONG_HASH_BITS - HASH_BITS)],
            );
        }
    }

    fn add_probe(&mut self, probe: Probe, hashes: impl IntoIterator<Item = u32>) {
        for hash in hashes {
            self.has_hash[hash as usize / 64] |= 1 << (hash % 64);
            let earlier = std::mem::replace(
                &mut self.newest[hash as usize / 64],
                self.links.len() as u32,
            );
            self.links.push(Link {
                hash,
                probe: self.probes.len() as u32,
                earlier,
            });
        }
        self.probes.push(probe);
    }

    pub fn name(&self, of: Match) -> &str {
        match of {
            Match::Value(index) => &self.values[index].name,
            Match::Shape(shape) => shape.name,
        }
    }

    pub fn scan(&self, text: &[u8], is_whole: bool) -> Scan {
        let mut scan = Scan {
            hits: Vec::new(),
            decided: text.len(),
            needed: text.len(),
            may_have_unread: false,
        };
        // The build is optimised for size, under which only a plain loop is quick.
        let (mut window, mut end) = (0_u32, 0);
        while end < text.len() {
            window = window << 8 | text[end] as u32;
            end += 1;
            let hash = hash_of_window(window);
            if self.has_hash[hash as usize / 64] >> (hash % 64) & 1 != 0 && end >= PROBE_BYTES {
                self.look_up(window, text, end - PROBE_BYTES, &mut scan);
            }
        }
        if is_whole {
            scan.decided = text.len();
        } else if !text.ends_with(b"\n") || spellings::break_before(text, text.len()) > 0 {
            let spellings = (self.spellings.iter())
                .filter_map(|(value, spelling)| spelling.begun(text, &self.values[*value].place));
            let shapes = shapes::all().filter_map(|shape| shape.begun(text));
            scan.decided = spellings.chain(shapes).fold(scan.decided, usize::min);
        }
        scan.needed = scan.needed.min(scan.decided);
        scan.hits
            .sort_by_key(|hit| (hit.range.start, Reverse(hit.range.end), hit.of));
        scan.hits.dedup();
        scan
    }

    #[inline(never)]
    fn look_up(&self, found: u32, text: &[u8], at: usize, scan: &mut Scan) {
        let hash = hash_of_window(found);
        let mut place = self.newest[hash as usize / 64];
        while place != 0 {
            let link = self.links[place as usize];
            place = link.earlier;
            match &self.probes[link.probe as usize] {
                _ if link.hash != hash => {}
                Probe::Spelling { window, .. } if *window != found => {}
                Probe::Unread(hash) => scan.may_have_unread |= *hash == long_hash(found),
                probe => self.compare(*probe, text, at, scan),
            }
        }
    }

    fn compare(&self, probe: Probe, text: &[u8], at: usize, scan: &mut Scan) {
        let mut undecided = None;
        let (value, found) = match probe {
            Probe::Spelling { index, offset, .. } => {
                let (value, spelling) = &self.spellings[index];
                (
                    *value,
                    spelling.find(text, at, offset, &self.values[*value].place),
                )
            }
            Probe::Digest { value, digest } => {
                undecided = digest.is_begun(&text[at..]).then_some(at);
                (value, digest.find(text, at, &self.values[value].place))
            }
            Probe::Shape(shape) if text[at..].starts_with(shape.prefix.as_bytes()) => {
                let (found, of) = (shape.find(text, at), Match::Shape(shape));
                let hit = |range: Range<usize>| {
                    let is_line = shape.body == shapes::Body::PrivateKey;
                    let context = if is_line { range.start } else { at };
                    Hit { range, context, of }
                };
                scan.hits.extend(found.ranges.into_iter().map(hit));
                undecided = found.undecided;
                (0, None)
            }
            Probe::Shape(_) | Probe::Unread(_) => return,
        };
        let of = Match::Value(value);
        scan.hits
            .extend(found.map(|(context, range)| Hit { range, context, of }));
        if let Some(undecided) = undecided {
            (scan.decided, scan.needed) = (scan.decided.min(undecided), scan.needed.min(at));
        }
    }
}
