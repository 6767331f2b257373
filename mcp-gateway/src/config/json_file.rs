//! A client's file in JSON, with the comments and trailing commas that editors allow.

use std::{collections::HashSet, ops::Range};

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, parse_to_ast};
use serde_json::Value;

use super::{
    ConfigError, spelling,
    syntax::{Contents, Edit, Found, PROJECTS, Place},
};

const AGENTS: &str = "a2aAgents";
/// Where clients keep their servers. The last three are VS Code's settings, on their own and in a workspace.
const LISTS: [&[&str]; 5] = [
    &["mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp.servers"],
    &["settings", "mcp", "servers"],
];

pub(super) fn read(text: &str) -> Result<Contents, ConfigError> {
    // This reader bounds the nesting, and the next one sees what is there twice.
    let whole: Value = serde_json_lenient::from_str_lenient(text).map_err(not_json)?;
    let tree = tree(text)?;
    let mut places: Vec<Vec<&str>> = LISTS.map(Vec::from).into();
    places.retain(|place| at(&whole, place).is_object());
    let has_list = !places.is_empty();
    if places.len() > 1 {
        return Err(ConfigError::SeveralLists);
    }
    let projects = whole[PROJECTS].as_object().into_iter().flatten();
    let projects = projects.filter(|(_, project)| project["mcpServers"].is_object());
    places.extend(projects.map(|(path, _)| vec![PROJECTS, path, "mcpServers"]));
    spelling::check_file(&whole, has_list).map_err(ConfigError::Malformed)?;
    if places.is_empty() && !whole[AGENTS].is_object() {
        return Err(ConfigError::NoServers);
    }
    let mut servers = Vec::new();
    for place in &places {
        servers.extend(entries(&whole, &tree, place)?);
    }
    Ok(Contents {
        agents: entries(&whole, &tree, &[AGENTS])?,
        servers,
        whole,
    })
}

pub(super) fn edit<'a>(
    text: &str,
    changes: impl Iterator<Item = (&'a Place, Edit<'a>)>,
) -> Result<String, ConfigError> {
    let mut spliced = Vec::new();
    for (place, edit) in changes {
        let entry = match edit {
            Edit::Entry { after, .. } => Value::Object(after).to_string(),
            Edit::Original { text, place } => text[span(text, place)?].into(),
        };
        spliced.push((span(text, place)?, entry));
    }
    spliced.sort_by_key(|(span, _)| span.start);
    let mut edited = text.to_owned();
    for (span, entry) in spliced.into_iter().rev() {
        edited.replace_range(span, &entry);
    }
    Ok(edited)
}

/// In the file's order. A text in the place of an entry is somebody's comment.
fn entries(
    whole: &Value,
    tree: &ast::Value<'_>,
    place: &[&str],
) -> Result<Vec<Found>, ConfigError> {
    let Some(list) = node_at(tree, place)?.and_then(ast::Value::as_object) else {
        return Ok(Vec::new());
    };
    check_no_twins(list)?;
    let found = list.properties.iter().map(|member| {
        let place = [place, &[member.name.as_str()]].concat();
        (
            place.iter().map(ToString::to_string).collect(),
            at(whole, &place).clone(),
        )
    });
    Ok(found
        .filter(|(_, entry): &Found| !entry.is_string())
        .collect())
}

fn span(text: &str, place: &Place) -> Result<Range<usize>, ConfigError> {
    let place: Vec<&str> = place.iter().map(String::as_str).collect();
    let tree = tree(text)?;
    let entry = node_at(&tree, &place)?.ok_or(ConfigError::NoServers)?;
    Ok(entry.start()..entry.end())
}

fn tree(text: &str) -> Result<ast::Value<'_>, ConfigError> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    parsed
        .map_err(not_json)?
        .value
        .ok_or(ConfigError::NoServers)
}

fn at<'a>(whole: &'a Value, place: &[&str]) -> &'a Value {
    place.iter().fold(whole, |value, member| &value[*member])
}

fn node_at<'a, 'b>(
    tree: &'a ast::Value<'b>,
    place: &[&str],
) -> Result<Option<&'a ast::Value<'b>>, ConfigError> {
    let Some((name, rest)) = place.split_first() else {
        return Ok(Some(tree));
    };
    let members = tree
        .as_object()
        .into_iter()
        .flat_map(|object| &object.properties);
    let mut namesakes = members.filter(|member| member.name.as_str() == *name);
    match (namesakes.next(), namesakes.next()) {
        (Some(member), None) => node_at(&member.value, rest),
        (Some(_), Some(_)) => Err(twice(name)),
        (None, _) => Ok(None),
    }
}

/// Readers differ on which of the two counts. Only comments, as in `"//": "…"`, may repeat.
fn check_no_twins(object: &ast::Object<'_>) -> Result<(), ConfigError> {
    let mut names = HashSet::new();
    for member in &object.properties {
        let name = member.name.as_str();
        if !names.insert(name) && !name.starts_with("//") {
            return Err(twice(name));
        }
        member.value.as_object().map_or(Ok(()), check_no_twins)?;
    }
    Ok(())
}

fn twice(name: &str) -> ConfigError {
    ConfigError::Malformed(format!("the member {name:?} is there twice"))
}

fn not_json(error: impl std::fmt::Display) -> ConfigError {
    ConfigError::Malformed(format!("it is not JSON: {error}"))
}
