//! The days that the overview and the audit cover. They are in UTC, as those of `hookgate audit` are.

use chrono::{Datelike, Days, Months, NaiveDate, NaiveTime};
use hookgate_core::Time;
use hookgate_ledger::Filter;
use maud::{Markup, html};
use serde::Deserialize;

/// The usual period is long enough for any whole month.
const USUAL_DAYS: u64 = 31;

/// An address names a period with these fields. A form sends an empty text for a day that is left out.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PeriodQuery {
    since: String,
    /// The period includes this day, and ends with it.
    through: String,
    /// The period ends before this day.
    until: String,
}

impl PeriodQuery {
    /// Gives the period's first and last days, where the query names them.
    fn days(&self) -> Result<[Option<NaiveDate>; 2], &'static str> {
        let day = |text: &str| {
            let day = text
                .parse::<NaiveDate>()
                .ok()
                .filter(|day| (1970..10_000).contains(&day.year()));
            (!text.is_empty())
                .then(|| day.ok_or("That is no day. Write it like 2026-03-14."))
                .transpose()
        };
        let (first, last) = (
            day(&self.since)?,
            day(&self.through)?.or(day(&self.until)?.and_then(|day| day.pred_opt())),
        );
        match first.zip(last) {
            Some((first, last)) if first > last => {
                Err("The period ends before it starts. Choose other days.")
            }
            _ => Ok([first, last]),
        }
    }

    /// The filter is open at an end that the query does not name.
    pub fn filter(&self) -> Result<Filter, &'static str> {
        let [first, last] = self.days()?;
        Ok(Filter {
            since: first.map(start),
            until: last.and_then(|day| day.succ_opt()).map(start),
            ..Filter::default()
        })
    }

    pub fn period(&self, today: NaiveDate) -> Result<Period, &'static str> {
        let [first, last] = self.days()?;
        let last = last.unwrap_or(first.map_or(today, |first| first.max(today)));
        Ok(Period {
            first: first.unwrap_or(Period::ending(last).first),
            last,
        })
    }
}

pub fn start(day: NaiveDate) -> Time {
    day.and_time(NaiveTime::MIN).and_utc()
}

#[derive(Clone, Copy)]
pub struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
}

impl Period {
    pub fn ending(last: NaiveDate) -> Self {
        Self {
            first: last - Days::new(USUAL_DAYS - 1),
            last,
        }
    }

    pub fn holds(self, day: NaiveDate) -> bool {
        (self.first..=self.last).contains(&day)
    }

    pub fn query(self) -> String {
        format!("since={}&through={}", self.first, self.last)
    }

    /// `more` holds the form's further fields.
    pub fn form(self, path: &str, today: NaiveDate, more: Markup) -> Markup {
        let month = today - Days::new(today.day0().into());
        let usual = [
            (
                "This month",
                Self {
                    first: month,
                    last: today,
                },
            ),
            (
                "Last month",
                Self {
                    first: month - Months::new(1),
                    last: month - Days::new(1),
                },
            ),
            (
                "This year",
                Self {
                    first: today - Days::new(today.ordinal0().into()),
                    last: today,
                },
            ),
        ];
        html! {
            form.card.search action=(path) {
                label { "From" input type="date" name="since" value=(self.first); }
                label { "To, and including" input type="date" name="through" value=(self.last); }
                (more)
                button.primary { "Show" }
                p.wide.quiet { "Days are in UTC. " @for (name, period) in usual { a href={ (path) "?" (period.query()) } { (name) } " " } }
            }
        }
    }
}
