//! Which of a ledger's sums each limit counts in. A total must outlive its limit's name.

use anyhow::{Result, bail};

use crate::amount::KeptSum;
use crate::policy::{Limit, Policy, split_name};

/// Whose policy a sum is from. Each machine may have other layers than the project's.
fn layer(name: &str) -> Option<&str> {
    name.split_once(':')
        .map(|(first, _)| first)
        .filter(|first| ["user", "system"].contains(first))
}

/// Each limit that counts across sessions, with its sum. A new one takes over a sum that no limit has any more, if it
/// counts the same calls or has only moved into or out of a pack.
struct Assigned<'a> {
    sums: Vec<(&'a Limit, Option<&'a KeptSum>)>,
    /// The sums that no limit counts in.
    left: Vec<&'a KeptSum>,
}

impl<'a> Assigned<'a> {
    fn new(policy: &'a Policy, kept: &'a [KeptSum]) -> Self {
        let limits = policy.limits.iter().filter(|limit| limit.spans_sessions());
        let mut sums = Vec::from_iter(
            limits.map(|limit| (limit, kept.iter().find(|sum| sum.name == limit.sum))),
        );
        let is_taken = |sum: &KeptSum| {
            sums.iter()
                .filter_map(|(_, own)| *own)
                .any(|own| own.kept_as == sum.kept_as)
        };
        let mut left = Vec::from_iter(kept.iter().filter(|sum| !is_taken(sum)));
        let has_moved = |limit: &Limit, sum: &KeptSum| {
            let ((new_prefix, new), (old_prefix, old)) =
                (split_name(&limit.sum), split_name(&sum.name));
            new == old && (new_prefix.starts_with(old_prefix) || old_prefix.starts_with(new_prefix))
        };
        let is_renamed = |limit: &Limit, sum: &KeptSum| limit.definition == sum.definition;
        for is_same in [has_moved, is_renamed] {
            for (limit, own) in sums.iter_mut().filter(|(_, own)| own.is_none()) {
                *own = left
                    .iter()
                    .copied()
                    .find(|sum| layer(&sum.name) == layer(&limit.sum) && is_same(limit, sum));
                left.retain(|sum| own.is_none_or(|own| own.kept_as != sum.kept_as));
            }
        }
        Self { sums, left }
    }

    /// The sum that a limit without one may be meant to go on with.
    fn forerunner(&self, limit: &Limit) -> Option<&'a KeptSum> {
        let may_be = |sum: &&KeptSum| {
            !sum.is_dropped && !sum.is_empty && layer(&sum.name) == layer(&limit.sum)
        };
        self.left.iter().copied().find(may_be)
    }
}

/// The name that the limit's amounts are kept under. Fails where a total might restart unnoticed.
pub fn kept_as(policy: &Policy, kept: &[KeptSum], limit: &Limit) -> Result<String> {
    let assigned = Assigned::new(policy, kept);
    let own = assigned
        .sums
        .iter()
        .find(|(other, _)| other.sum == limit.sum)
        .and_then(|(_, own)| *own);
    match (
        own,
        assigned.forerunner(limit).filter(|_| policy.has_totals()),
    ) {
        (Some(own), _) => Ok(own.kept_as.clone()),
        (None, None) => Ok(limit.sum.clone()),
        (None, Some(old)) => bail!(
            "the limit `{}` is new, and `{}` has totals but is gone from the policy. If it was renamed, ask the user to \
             give it its old name back, which keeps its totals. To count from zero, they run `hookgate ledger create`.",
            limit.terms.name,
            split_name(&old.name).1
        ),
    }
}

/// The rows that bring the ledger's list up to the policy. None while a limit is in doubt, unless a person has said
/// that new limits count from zero.
pub fn changes(policy: &Policy, kept: &[KeptSum], is_confirmed: bool) -> Vec<KeptSum> {
    let assigned = Assigned::new(policy, kept);
    let mut new = assigned.sums.iter().filter(|(_, own)| own.is_none());
    if !is_confirmed
        && policy.has_totals()
        && new.any(|(limit, _)| assigned.forerunner(limit).is_some())
    {
        return Vec::new();
    }
    let current = assigned.sums.iter().map(|(limit, own)| KeptSum {
        name: limit.sum.clone(),
        kept_as: own.map_or(&limit.sum, |own| &own.kept_as).clone(),
        definition: limit.definition.clone(),
        is_dropped: false,
        is_empty: own.is_none_or(|own| own.is_empty),
    });
    let dropped = assigned.left.iter().map(|sum| KeptSum {
        is_dropped: true,
        ..(*sum).clone()
    });
    current
        .chain(dropped)
        .filter(|sum| !kept.contains(sum))
        .collect()
}
