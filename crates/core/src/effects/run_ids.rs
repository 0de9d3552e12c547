//! A set of the ids of runs. Its copies share their memory, since every run of a long script keeps one.

use std::sync::Arc;

const BLOCK: usize = u64::BITS as usize;

/// A binary tree of blocks of bits. A change copies only the path to its block.
#[derive(Clone, Default, PartialEq)]
pub struct RunIds(Option<Arc<Branch>>);

#[derive(Clone, Default, PartialEq)]
struct Branch {
    bits: u64,
    below: [RunIds; 2],
}

/// The turns from the root to an id's block.
fn path(id: usize) -> impl Iterator<Item = usize> {
    let number = id / BLOCK + 1;
    (0..number.ilog2()).map(move |level| (number >> level) & 1)
}

impl RunIds {
    pub fn contains(&self, id: &usize) -> bool {
        let block = path(*id).fold(self.0.as_ref(), |branch, turn| {
            branch?.below[turn].0.as_ref()
        });
        block.is_some_and(|block| (block.bits >> (id % BLOCK)) & 1 == 1)
    }

    pub fn of(id: usize) -> Self {
        let mut root = Branch::default();
        let block = path(id).fold(&mut root, |branch, turn| {
            Arc::make_mut(branch.below[turn].0.insert(Arc::default()))
        });
        block.bits = 1 << (id % BLOCK);
        Self(Some(Arc::new(root)))
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    /// Visits only the branches in which the two differ.
    fn combine(&self, other: &Self, join: fn(u64, u64) -> u64) -> Self {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) if Arc::ptr_eq(a, b) => self.clone(),
            (Some(a), Some(b)) => {
                let below = [0, 1].map(|turn| a.below[turn].combine(&b.below[turn], join));
                Self(Some(Arc::new(Branch {
                    bits: join(a.bits, b.bits),
                    below,
                })))
            }
            (lone, None) | (None, lone) => Self(lone.clone().filter(|_| join(1, 0) == 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_plain_set_would() {
        let multiples = |step| {
            (0..3000)
                .step_by(step)
                .fold(RunIds::default(), |all, id| all.union(&RunIds::of(id)))
        };
        let (a, b) = (multiples(3), multiples(200));
        let (either, both) = (a.union(&b), a.intersection(&b));
        for id in 0..4000 {
            let (in_a, in_b) = (id < 3000 && id % 3 == 0, id < 3000 && id % 200 == 0);
            assert_eq!(
                (either.contains(&id), both.contains(&id)),
                (in_a || in_b, in_a && in_b),
                "{id}"
            );
        }
    }
}
