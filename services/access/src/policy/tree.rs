//! Reading a rule in Cedar's JSON form, where an expression is an object with one member: its operator.

use serde_json::Value;

/// The operator, and its operands.
pub(super) fn operation(expression: &Value) -> Option<(&str, &Value)> {
    let (operator, operands) = expression
        .as_object()
        .filter(|members| members.len() == 1)?
        .iter()
        .next()?;
    Some((operator, operands))
}

/// `context.arguments.amount` gives its three words.
pub(super) fn path(expression: &Value) -> Option<Vec<&str>> {
    match operation(expression)? {
        ("Var", name) => Some(vec![name.as_str()?]),
        (".", operands) => {
            let mut words = path(&operands["left"])?;
            words.push(operands["attr"].as_str()?);
            Some(words)
        }
        _ => None,
    }
}

/// The expressions directly inside one.
pub(super) fn parts(expression: &mut Value) -> Vec<&mut Value> {
    let operation = expression
        .as_object_mut()
        .and_then(|members| members.iter_mut().next());
    match operation {
        Some((operator, _)) if operator == "Value" => Vec::new(),
        Some((_, Value::Array(items))) => items.iter_mut().collect(),
        Some((_, Value::Object(operands))) => operands
            .values_mut()
            .filter(|operand| operand.is_object())
            .collect(),
        _ => Vec::new(),
    }
}

/// The bodies of a rule's `when` and `unless`.
pub(super) fn conditions(rule: &mut Value) -> impl Iterator<Item = &mut Value> {
    let clauses = rule["conditions"].as_array_mut().into_iter().flatten();
    clauses.map(|clause| &mut clause["body"])
}
