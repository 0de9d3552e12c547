//! Reads a column of amounts, however its numbers are spelled.

use anyhow::{Result, bail};
use hookgate_core::text::brief;
use rust_decimal::Decimal;

/// Takes a cell from its first digit or leading point to its last digit, which drops signs, symbols and codes.
fn figures(cell: &str) -> Option<String> {
    let (first, last) = (
        cell.find(|c: char| c.is_ascii_digit())?,
        cell.rfind(|c: char| c.is_ascii_digit())?,
    );
    let is_fraction = cell[..first]
        .strip_suffix('.')
        .is_some_and(|before| !before.ends_with(char::is_alphabetic));
    let zero = if is_fraction { "0." } else { "" };
    // Spaces and apostrophes only ever group thousands, as does a space that was saved in another encoding.
    let groups = |c: char| c.is_whitespace() || "'’\u{fffd}".contains(c);
    let figures = format!("{zero}{}", cell[first..=last].replace(groups, ""));
    figures
        .chars()
        .all(|c| c.is_ascii_digit() || ".,".contains(c))
        .then_some(figures)
}

/// Reads the number, if it is well formed with this decimal mark.
fn read(figures: &str, mark: char) -> Option<Decimal> {
    let (whole, fraction) = figures.split_once(mark).unwrap_or((figures, ""));
    let groups: Vec<&str> = whole.split(['.', ',']).collect();
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            // India groups by two before the last three.
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                && last.len() == 3
        }
        _ => true,
    };
    let digits = format!("{}.{fraction}", groups.concat());
    Decimal::from_str_exact(digits.trim_end_matches('.'))
        .ok()
        .filter(|_| is_grouped)
}

pub fn is_amount(cell: &str) -> bool {
    figures(cell).is_some()
}

/// Each cell comes with its line. The whole column tells whether `1,234` has decimals; where it does not, a point
/// marks them if `is_point_usual`. A provider may list refunds as negative, so signs are dropped.
pub fn column(cells: &[(u64, &str)], is_point_usual: bool) -> Result<Vec<Decimal>> {
    let with_mark = |mark| {
        let number = |cell: &(u64, &str)| figures(cell.1).and_then(|figures| read(&figures, mark));
        cells.iter().map(number).collect::<Vec<_>>()
    };
    let (point, comma) = (with_mark('.'), with_mark(','));
    let place = |index: usize| format!("`{}` on line {}", brief(cells[index].1), cells[index].0);
    if let Some(index) = (0..cells.len()).find(|index| point[*index].or(comma[*index]).is_none()) {
        bail!(
            "{} is no amount. Correct it, or name another column with --amount.",
            place(index)
        );
    }
    let differing = (0..cells.len()).find(|index| point[*index] != comma[*index]);
    let [not_point, not_comma] =
        [&point, &comma].map(|numbers| numbers.iter().position(Option::is_none));
    let chosen = match (not_point, not_comma, differing) {
        (Some(first), Some(second), _) => bail!(
            "{} has a decimal comma, and {} a decimal point. Write all amounts in one way.",
            place(first),
            place(second)
        ),
        (Some(_), None, _) => comma,
        (None, None, Some(index)) if !is_point_usual => {
            bail!(
                "{} could have thousands or decimals. Save the amounts with two decimals.",
                place(index)
            )
        }
        (None, ..) => point,
    };
    Ok(chosen.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_column_is_read_in_one_way() {
        let read = |cells: &str, is_point_usual| {
            let cells: Vec<(u64, &str)> = (2..).zip(cells.split('|')).collect();
            let show = |numbers: Vec<_>| {
                Vec::from_iter(numbers.into_iter().map(hookgate_core::amount::show)).join("|")
            };
            super::column(&cells, is_point_usual).map_or_else(|cause| cause.to_string(), show)
        };
        for (cells, is_point_usual, read_as) in [
            (
                "$1,234.50|(750.00)|-.5|Rs.20|1,00,000",
                true,
                "1234.50|750|0.50|20|100000",
            ),
            ("1.234|219,90 €|1\u{a0}000,5", true, "1234|219.90|1000.50"),
            ("1'234.50|CHF 7", false, "1234.50|7"),
            ("1,234|5.120", true, "1234|5.12"),
            (
                "750|1.234",
                false,
                "`1.234` on line 3 could have thousands or decimals. Save the amounts with two decimals.",
            ),
            (
                "1.5|2,5",
                true,
                "`2,5` on line 3 has a decimal comma, and `1.5` on line 2 a decimal point. Write all amounts in one way.",
            ),
            (
                "7|2026-03-14",
                true,
                "`2026-03-14` on line 3 is no amount. Correct it, or name another column with --amount.",
            ),
        ] {
            assert_eq!(read(cells, is_point_usual), read_as);
        }
    }
}
