//! The names in a rule. One that no call can have is an error, since its `forbid` would never hold.

use serde_json::Value;
use tenzro_primitives::Did;

use super::tree::{conditions, operation, parts, path};

const SURFACES: [&str; 3] = ["mcp", "mcp_compact", "a2a"];

/// A name that only a node's servers, or its chain, can confirm.
#[derive(Clone, PartialEq)]
pub(super) enum Mention {
    Agent(Did),
    Upstream(String),
    Tool {
        upstream: String,
        tool: String,
    },
    /// A tool of any server, as a glob.
    ToolName(String),
    Argument(String),
}

#[derive(Default)]
struct Reader(Vec<Mention>);

/// The error says what to write.
pub(super) fn of(rule: &mut Value) -> Result<Vec<Mention>, String> {
    let mut reader = Reader::default();
    for variable in ["principal", "action", "resource"] {
        reader.scope(variable, &rule[variable])?;
    }
    conditions(rule).try_for_each(|condition| reader.expression(condition))?;
    Ok(reader.0)
}

impl Reader {
    fn scope(&mut self, variable: &str, scope: &Value) -> Result<(), String> {
        if let Some(kind) = scope["entity_type"].as_str() {
            check_kind(variable, "is", kind)?;
        }
        let relation = if scope["op"] == "==" { "==" } else { "in" };
        let listed = scope["entities"].as_array().into_iter().flatten();
        for entity in listed
            .chain(scope.get("entity"))
            .chain(scope["in"].get("entity"))
        {
            self.entity(entity)?;
            check_kind(
                variable,
                relation,
                entity["type"].as_str().unwrap_or_default(),
            )?;
        }
        Ok(())
    }

    fn expression(&mut self, expression: &mut Value) -> Result<(), String> {
        if let Some((operator, operands)) = operation(expression) {
            let left = &operands["left"];
            let right = &operands["right"];
            match operator {
                "Value" => operands
                    .get("__entity")
                    .map_or(Ok(()), |entity| self.entity(entity))?,
                "." | "has" => self.attribute(left, &operands["attr"])?,
                "==" | "!=" => self
                    .related(left, "==", right)
                    .and(self.related(right, "==", left))?,
                "in" => self.related(left, "in", right)?,
                "contains" => self.related(right, "==", left)?,
                "like" => self.pattern(left, &operands["pattern"]),
                "is" => {
                    if let (Some([variable]), Some(kind)) =
                        (path(left).as_deref(), operands["entity_type"].as_str())
                    {
                        check_kind(variable, "is", kind)?;
                    }
                }
                _ => {}
            }
        }
        parts(expression)
            .into_iter()
            .try_for_each(|part| self.expression(part))
    }

    fn entity(&mut self, entity: &Value) -> Result<(), String> {
        let kind = entity["type"].as_str().unwrap_or_default();
        let id = entity["id"].as_str().unwrap_or_default();
        let did = id.parse::<Did>().ok().filter(|did| did.to_string() == id);
        let never = |advice: String| Err(format!("{kind}::{id:?} can never match; {advice}"));
        match (kind, did, id.split_once('/')) {
            ("Action", ..) if id == "call" => {}
            ("Action", ..) => return never(r#"the one action is Action::"call""#.into()),
            ("Agent", Some(did), _) => self.0.push(Mention::Agent(did)),
            ("Agent", None, _) => return never(format!("write the agent's DID as `tenzro agent list` prints it, or when {{ principal.name == {id:?} }}")),
            ("Root", Some(_), _) => {}
            ("Root", None, _) => return never("write the root's DID".into()),
            ("Tool", _, Some(_)) if id.contains('*') => return never("a name is no pattern, so use `resource in Upstream::\"…\"` or `resource.name like \"…\"`".into()),
            ("Tool", _, Some((upstream, tool))) => self.0.push(Mention::Tool { upstream: upstream.into(), tool: tool.into() }),
            ("Tool", ..) if id.contains("__") => return never(format!("that is how clients list the tool, so write Tool::{:?}", id.replacen("__", "/", 1))),
            ("Tool", ..) => return never(format!("name its server too, as in Tool::\"SERVER/{}\"", id.escape_debug())),
            ("Upstream", _, None) if !id.contains('*') => self.0.push(Mention::Upstream(id.into())),
            ("Upstream", ..) => return never("write the name of one server".into()),
            _ => return never("the types are Agent, Root, Tool, Upstream and Action".into()),
        }
        Ok(())
    }

    fn attribute(&mut self, owner: &Value, attribute: &Value) -> Result<(), String> {
        let Some(mut words) = path(owner) else {
            return Ok(());
        };
        let extended = attribute.as_array().into_iter().flatten();
        words.extend(extended.chain([attribute]).filter_map(Value::as_str));
        match words[..] {
            ["context", "arguments", name, ..] => self.0.push(Mention::Argument(name.into())),
            ["principal", "name"]
            | ["resource", "name" | "upstream"]
            | ["context", "surface" | "arguments" | "person"]
            | [
                "context",
                "person",
                "issuer" | "subject" | "email" | "groups",
            ] => {}
            _ => {
                let known = "principal.name, resource.name, resource.upstream, context.surface, context.arguments, and context.person with issuer, subject, email and groups";
                return Err(format!(
                    "no call has {}; there are {known}",
                    words.join(".")
                ));
            }
        }
        Ok(())
    }

    /// `subject` is held against a literal, or against each of a set of them.
    fn related(&mut self, subject: &Value, relation: &str, other: &Value) -> Result<(), String> {
        let words = path(subject).unwrap_or_default();
        let members = other["Set"].as_array().into_iter().flatten();
        for literal in members
            .chain([other])
            .filter_map(|member| member.get("Value"))
        {
            match (&words[..], literal.as_str()) {
                ([variable], _) => check_kind(
                    variable,
                    relation,
                    literal["__entity"]["type"]
                        .as_str()
                        .unwrap_or("a plain value"),
                )?,
                (["resource", "name"], Some(name)) if name.contains('*') => {
                    return Err(format!("{name:?} is a pattern, so write `like` for `==`"));
                }
                (["resource", "name"], Some(name)) => self.0.push(Mention::ToolName(name.into())),
                (["resource", "upstream"], Some(name)) => {
                    self.0.push(Mention::Upstream(name.into()))
                }
                (["context", "person", "email"], Some(address))
                    if address
                        .contains(|letter: char| letter.is_ascii_uppercase() || letter == '*') =>
                {
                    return Err(format!(
                        "no address equals {address:?}; write it in lower case, and use `like` for a pattern"
                    ));
                }
                (["context", "surface"], Some(name)) if !SURFACES.contains(&name) => {
                    return Err(format!(
                        "no call has the surface {name:?}; there are {SURFACES:?}"
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn pattern(&mut self, subject: &Value, pattern: &Value) {
        if path(subject).is_some_and(|words| words == ["resource", "name"]) {
            let elements = pattern.as_array().into_iter().flatten();
            let glob = elements
                .map(|element| element["Literal"].as_str().unwrap_or("*"))
                .collect();
            self.0.push(Mention::ToolName(glob));
        }
    }
}

fn check_kind(variable: &str, relation: &str, kind: &str) -> Result<(), String> {
    let (own, group) = match variable {
        "principal" => ("Agent", "Root"),
        "resource" => ("Tool", "Upstream"),
        "action" => ("Action", "Action"),
        _ => return Ok(()),
    };
    if kind == own || (kind == group && relation == "in") {
        return Ok(());
    }
    Err(format!(
        "`{variable} {relation}` {kind} can never hold; write `{variable} == {own}::\"…\"` or `{variable} in {group}::\"…\"`"
    ))
}
