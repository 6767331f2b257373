//! A call's arguments, as Cedar knows them.

use std::collections::HashSet;

use cedar_policy::RestrictedExpression;
use serde_json::Value;

use super::wanted::Wanted;

/// `None` if they can be read in two ways.
pub(super) fn record(text: &str, wanted: &Wanted) -> Option<RestrictedExpression> {
    let mut arguments = serde_json::from_str(text)
        .ok()
        .filter(|arguments| !is_ambiguous(arguments))?;
    if let Value::Object(members) = &mut arguments {
        members.retain(|name, _| wanted.includes(name));
    }
    expression(arguments)
}

/// Whether two members differ only in case. Some servers would read the one that the policy did not.
fn is_ambiguous(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_ambiguous),
        Value::Object(members) => {
            let mut names = HashSet::new();
            members.iter().any(|(name, value)| {
                (members.len() > 1 && !names.insert(name.to_uppercase().to_lowercase()))
                    || is_ambiguous(value)
            })
        }
        _ => false,
    }
}

/// Built by hand, since Cedar's own JSON would let arguments name entities. Cedar has no null and no
/// fractions: a null is left out, and a number that is no 64-bit integer becomes its text.
fn expression(value: Value) -> Option<RestrictedExpression> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => RestrictedExpression::new_bool(flag),
        Value::Number(number) => {
            let whole = number.as_i64().or_else(|| {
                number
                    .as_f64()
                    .filter(|float| float.fract() == 0.0 && float.abs() < 9e15)
                    .map(|float| float as i64)
            });
            whole.map_or_else(
                || RestrictedExpression::new_string(number.to_string()),
                RestrictedExpression::new_long,
            )
        }
        Value::String(text) => RestrictedExpression::new_string(text),
        Value::Array(items) => {
            RestrictedExpression::new_set(items.into_iter().filter_map(expression))
        }
        Value::Object(members) => RestrictedExpression::new_record(
            members
                .into_iter()
                .filter_map(|(name, value)| Some((name, expression(value)?))),
        )
        .ok()?,
    })
}
