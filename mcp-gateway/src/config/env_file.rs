//! The file that an entry's `envFile` names. As in the editors, a dollar sign in it is only a dollar sign.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = r"^[ \t]*(?:export[ \t]+)?(?<name>[\w.-]+)[ \t]*[=:][ \t]*";
    let value = r#""(?<escaped>(?:\\.|[^"\\])*)"|'(?<quoted>[^']*)'|(?<plain>[^#\r\n]*)"#;
    Regex::new(&format!("(?m){name}(?:{value})")).ok()
});

pub(super) fn parse(text: &str) -> Vec<(String, String)> {
    let assignments = ASSIGNMENT
        .iter()
        .flat_map(|assignment| assignment.captures_iter(text));
    assignments
        .map(|found| (found["name"].into(), value(&found)))
        .collect()
}

fn value(found: &Captures<'_>) -> String {
    match (found.name("escaped"), found.name("quoted")) {
        (Some(escaped), _) => escaped
            .as_str()
            .replace("\\n", "\n")
            .replace("\\r", "\r")
            .replace("\\\"", "\""),
        (_, Some(quoted)) => quoted.as_str().into(),
        _ => found["plain"].trim().into(),
    }
}
