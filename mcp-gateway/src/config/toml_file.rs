//! Codex's `config.toml`.

use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, TableLike, ser::ValueSerializer};

use super::{
    ConfigError,
    syntax::{Contents, Edit, Place},
};

const LIST: &str = "mcp_servers";

pub(super) fn read(text: &str) -> Result<Contents, ConfigError> {
    let whole: Value = toml_edit::de::from_document(document(text)?)
        .map_err(|error| ConfigError::Malformed(error.message().into()))?;
    let list = whole[LIST].as_object().ok_or(ConfigError::NoServers)?;
    let servers = list
        .iter()
        .map(|(name, entry)| (vec![LIST.into(), name.clone()], entry.clone()))
        .collect();
    Ok(Contents {
        whole,
        servers,
        agents: Vec::new(),
    })
}

pub(super) fn edit<'a>(
    text: &str,
    changes: impl Iterator<Item = (&'a Place, Edit<'a>)>,
) -> Result<String, ConfigError> {
    let mut edited = document(text)?;
    for (place, edit) in changes {
        let item = at(&mut edited, place);
        match edit {
            Edit::Entry { before, after } => change(
                item.as_table_like_mut().ok_or(ConfigError::NoServers)?,
                before,
                &after,
            )?,
            Edit::Original { text, place } => {
                restore(item, std::mem::take(at(&mut document(text)?, place)))
            }
        }
    }
    Ok(edited.to_string())
}

fn at<'a>(document: &'a mut DocumentMut, place: &Place) -> &'a mut Item {
    place
        .iter()
        .fold(document.as_item_mut(), |item, key| &mut item[key])
}

/// A key whose value stays keeps its comments.
fn change(
    table: &mut dyn TableLike,
    before: &Map<String, Value>,
    after: &Map<String, Value>,
) -> Result<(), ConfigError> {
    for key in before.keys().filter(|key| !after.contains_key(*key)) {
        table.remove(key);
    }
    for (key, value) in after
        .iter()
        .filter(|(key, value)| before.get(*key) != Some(value))
    {
        let value = value
            .serialize(ValueSerializer::new())
            .map_err(|error| ConfigError::Malformed(error.to_string()))?;
        table.insert(key, value.into());
    }
    Ok(())
}

/// A table is written where its position says, and that of the original is a position in another file.
fn restore(item: &mut Item, mut original: Item) {
    place_at(
        &mut original,
        item.as_table().and_then(toml_edit::Table::position),
    );
    *item = original;
}

fn place_at(item: &mut Item, position: Option<isize>) {
    if let Some(table) = item.as_table_mut() {
        table.set_position(position);
        table
            .iter_mut()
            .for_each(|(_, inner)| place_at(inner, position));
    }
}

/// The library's own message quotes the line, which may hold a secret.
fn document(text: &str) -> Result<DocumentMut, ConfigError> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        ConfigError::Malformed(format!(
            "it is not TOML, at line {line}: {}",
            error.message().trim()
        ))
    })
}
