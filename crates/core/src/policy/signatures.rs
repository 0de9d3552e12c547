//! CEL's types, and the forms in which each function and operator can be called. The library has no type checker, and
//! does not list its functions.

use std::fmt;
use std::ops::BitOr;

const TYPES: [&str; 13] = [
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "list",
    "map",
    "null",
    "timestamp",
    "duration",
    "optional",
    "type",
];
/// Functions that are called by a dotted name, and not on a value.
const QUALIFIED: &[&str] = &[
    "optional.none",
    "optional.of",
    "optional.ofNonZeroValue",
    "strings.quote",
];

/// The types that a value may have, one bit each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Types(u16);

impl Types {
    pub const ANY: Self = Self((1 << TYPES.len()) - 1);

    /// Reads types from text such as `list|map`.
    pub fn of(names: &str) -> Self {
        let named = |name| match name {
            "any" => Self::ANY,
            "number" => Self::of("int|uint|double"),
            "json" => Self::of("bool|double|string|list|map|null"),
            _ => Self(
                TYPES
                    .iter()
                    .position(|known| *known == name)
                    .map_or(0, |at| 1 << at),
            ),
        };
        names.split('|').map(named).fold(Self(0), BitOr::bitor)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn may_be(self, names: &str) -> bool {
        self.meets(Self::of(names))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Types {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<&str> = TYPES.into_iter().filter(|name| self.may_be(name)).collect();
        match names.as_slice() {
            _ if *self | Self::of("json") == *self => out.write_str("a JSON value"),
            ["null"] => out.write_str("null"),
            ["bytes"] => out.write_str("bytes"),
            ["int" | "optional", ..] => write!(out, "an {}", names.join(" or ")),
            _ => write!(out, "a {}", names.join(" or ")),
        }
    }
}

pub struct Signature {
    /// The form as the table writes it, without the result.
    pub form: &'static str,
    pub name: &'static str,
    pub is_method: bool,
    /// A method's receiver comes first.
    pub operands: Vec<Types>,
    pub result: Types,
}

impl Signature {
    pub fn all() -> Vec<Self> {
        let lines = include_str!("signatures.txt").lines();
        lines
            .filter(|line| !line.starts_with('#'))
            .filter_map(Self::parse)
            .collect()
    }

    fn parse(line: &'static str) -> Option<Self> {
        let (form, result) = line.rsplit_once(' ')?;
        let (head, arguments) = form.strip_suffix(')')?.split_once('(')?;
        let (receiver, name) = head
            .split_once('.')
            .filter(|_| !QUALIFIED.contains(&head))
            .unwrap_or(("", head));
        let operands = [receiver].into_iter().chain(arguments.split(", "));
        Some(Self {
            form,
            name,
            is_method: !receiver.is_empty(),
            operands: operands
                .filter(|names| !names.is_empty())
                .map(Types::of)
                .collect(),
            result: Types::of(result),
        })
    }

    pub fn has_shape(&self, is_method: bool, operands: usize) -> bool {
        self.is_method == is_method && self.operands.len() == operands
    }

    pub fn takes(&self, is_method: bool, operands: &[Types]) -> bool {
        self.has_shape(is_method, operands.len())
            && self
                .operands
                .iter()
                .zip(operands)
                .all(|(wanted, given)| wanted.meets(*given))
    }
}

#[cfg(test)]
mod tests {
    use cel::{Context, ExecutionError};

    use super::*;
    use crate::policy::expr::environment;
    use crate::policy::syntax::parse;

    /// One value for each of `TYPES`.
    const SAMPLES: [&str; 13] = [
        "true",
        "1",
        "1u",
        "1.0",
        "'1'",
        "b'1'",
        "['1']",
        "{'1': 1}",
        "null",
        "timestamp(1)",
        "duration('1s')",
        "optional.of(1)",
        "int",
    ];

    fn written(name: &str, is_method: bool, operands: &[&str]) -> String {
        match (name, operands) {
            ("-_", [only]) => format!("-({only})"),
            ("@in", [left, right]) => format!("{left} in {right}"),
            (_, [left, right]) if name.starts_with('_') => {
                format!("{left} {} {right}", name.trim_matches('_'))
            }
            (_, [first, rest @ ..]) if is_method => {
                format!("({first}).{name}({})", rest.join(", "))
            }
            _ => format!("{name}({})", operands.join(", ")),
        }
    }

    /// Each operand of each form in turn gets every type.
    #[test]
    fn the_table_takes_what_the_library_takes() {
        let (all, context) = (Signature::all(), Context::with_env(environment()));
        let first = |types: &Types| types.0.trailing_zeros() as usize;
        let mut wrong = Vec::new();
        for signature in all
            .iter()
            .filter(|signature| !["sum", "sql"].contains(&signature.name))
        {
            for (place, kind) in (0..signature.operands.len())
                .flat_map(|place| (0..TYPES.len()).map(move |kind| (place, kind)))
            {
                let mut kinds: Vec<usize> = signature.operands.iter().map(first).collect();
                kinds[place] = kind;
                let types: Vec<_> = kinds.iter().map(|kind| Types(1 << kind)).collect();
                let result = (all.iter())
                    .find(|other| {
                        other.name == signature.name && other.takes(signature.is_method, &types)
                    })
                    .map(|other| other.result);
                let samples: Vec<_> = kinds.iter().map(|kind| SAMPLES[*kind]).collect();
                let source = written(signature.name, signature.is_method, &samples);
                let agrees = match context.resolve(&parse(&source).unwrap()) {
                    Ok(value) => {
                        let name = value.type_of().to_string().replace("float", "double");
                        result.is_some_and(|result| {
                            result.may_be(&name) || Types::of(&name).is_empty()
                        })
                    }
                    // The types suit it, and only this value does not.
                    Err(ExecutionError::FunctionError { .. }) => result.is_some(),
                    Err(_) => result.is_none(),
                };
                wrong.extend((!agrees).then_some(source));
            }
        }
        // Here the table follows the specification. The library adds a map's keys to a list, gives a type back as
        // text, and does not look at an argument that it has no need of.
        let mut departures = vec!["['1'] + {'1': 1}".to_owned()];
        departures.extend(SAMPLES.map(|sample| format!("type({sample})")));
        let others = SAMPLES.iter().filter(|sample| **sample != "optional.of(1)");
        departures.extend(others.map(|sample| format!("(optional.of(1)).or({sample})")));
        assert_eq!(wrong, departures);
    }
}
