//! A policy's TOML as a tree, before any key has a meaning. The build script makes the packs' trees with this same
//! code, so that no event has to parse them.

use std::borrow::Cow;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub type Fields = Cow<'static, [Field]>;

#[derive(Clone)]
pub struct Field {
    pub name: Cow<'static, str>,
    /// Where the name stands in its file.
    pub span: Range<usize>,
    pub item: Item,
}

#[derive(Clone)]
pub struct Item {
    /// Where the value stands in its file.
    pub span: Range<usize>,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Text(Cow<'static, str>),
    Flag(bool),
    Integer(i64),
    /// A number keeps its digits, so that an amount stays exact.
    Float(Cow<'static, str>),
    List(Cow<'static, [Item]>),
    Table(Fields),
    /// A date, or an integer that is too large. No key takes either.
    Other,
}

/// All that can be read of the text, and its syntax errors.
pub fn parse(text: &str) -> (Fields, Vec<toml::de::Error>) {
    let (table, errors) = DeTable::parse_recoverable(text);
    (fields(table.into_inner()), errors)
}

fn fields(table: DeTable) -> Fields {
    let field = |(name, value): (Spanned<Cow<str>>, _)| Field {
        span: name.span(),
        name: name.into_inner().into_owned().into(),
        item: item(value),
    };
    table.into_iter().map(field).collect()
}

fn item(value: Spanned<DeValue>) -> Item {
    let span = value.span();
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Text(text.into_owned().into()),
        DeValue::Boolean(flag) => Value::Flag(flag),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or(Value::Other, Value::Integer),
        DeValue::Float(number) => Value::Float(number.as_str().to_owned().into()),
        DeValue::Array(items) => Value::List(items.into_iter().map(item).collect()),
        DeValue::Table(table) => Value::Table(fields(table)),
        DeValue::Datetime(_) => Value::Other,
    };
    Item { span, value }
}

pub fn field<'f>(fields: &'f [Field], name: &str) -> Option<&'f Field> {
    fields.iter().find(|field| field.name == name)
}

impl Item {
    /// The items of a list, or one value alone.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_table(&self) -> Option<&[Field]> {
        if let Self::Table(fields) = self {
            Some(fields)
        } else {
            None
        }
    }
}
