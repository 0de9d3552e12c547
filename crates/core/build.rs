//! Parses the packs, and writes their trees out as Rust.

#[allow(dead_code, reason = "only the parser is needed here")]
#[path = "src/policy/document.rs"]
mod document;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use document::{Field, Item, Value};

const FOLDER: &str = "../../packs";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let files = fs::read_dir(FOLDER)?.map(|entry| entry.map(|entry| entry.path()));
    let mut files = files.collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "toml")
    });
    files.sort();
    let mut packs = Vec::new();
    for file in files {
        let name = format!(
            "hookgate:{}",
            file.file_stem().unwrap_or_default().display()
        );
        let text = fs::read_to_string(&file)?.replace("\r\n", "\n");
        let (fields, errors) = document::parse(&text);
        if let Some(error) = errors.first() {
            return Err(format!("{}: {error}", file.display()).into());
        }
        packs.push(format!(
            "Pack {{ name: {name:?}, text: {text:?}, fields: {} }}",
            list(&fields, field)
        ));
    }
    let code = format!("pub static PACKS: &[Pack] = &[{}];", packs.join(",\n"));
    Ok(fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("packs.rs"),
        code,
    )?)
}

fn list<T>(all: &[T], code: fn(&T) -> String) -> String {
    format!(
        "Borrowed(&[{}])",
        Vec::from_iter(all.iter().map(code)).join(", ")
    )
}

fn field(field: &Field) -> String {
    format!(
        "Field {{ name: Borrowed({:?}), span: {:?}, item: {} }}",
        field.name,
        field.span,
        item(&field.item)
    )
}

fn item(Item { span, value }: &Item) -> String {
    let value = match value {
        Value::Text(text) => format!("Text(Borrowed({text:?}))"),
        Value::Flag(flag) => format!("Flag({flag})"),
        Value::Integer(number) => format!("Integer({number})"),
        Value::Float(digits) => format!("Float(Borrowed({digits:?}))"),
        Value::List(items) => format!("List({})", list(items, item)),
        Value::Table(fields) => format!("Table({})", list(fields, field)),
        Value::Other => "Other".into(),
    };
    format!("Item {{ span: {span:?}, value: Value::{value} }}")
}
