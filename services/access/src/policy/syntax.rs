//! From a policy's text to its rules, within the limits.

use cedar_policy::{ParseErrors, PolicySet};
use tenzro_audit::MAX_NAME_BYTES;

use super::PolicyError;

const MAX_BYTES: usize = 1 << 20;
const MAX_RULE_BYTES: usize = 16 << 10;
pub(super) const MAX_NESTING: usize = 32;
/// Cedar's parser recurses, and so does each walk over a rule.
const STACK_BYTES: usize = 256 << 20;

/// `then` runs on a stack that is deep enough for any rule.
pub(super) fn with_rules<T: Send>(
    text: &str,
    then: impl FnOnce(PolicySet) -> Result<T, PolicyError> + Send,
) -> Result<T, PolicyError> {
    check_size(text)?;
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || then(parse(text)?));
        parser
            .ok()
            .and_then(|parser| parser.join().ok())
            .ok_or(PolicyError::TooLarge)?
    })
}

fn check_size(text: &str) -> Result<(), PolicyError> {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(&byte)))
            .saturating_sub(usize::from(b")]}".contains(&byte)));
        Some(*depth)
    });
    if text.len() > MAX_BYTES
        || depths.max() > Some(MAX_NESTING)
        || text.split(';').any(|rule| rule.len() > MAX_RULE_BYTES)
    {
        return Err(PolicyError::TooLarge);
    }
    Ok(())
}

fn parse(text: &str) -> Result<PolicySet, PolicyError> {
    let rules: PolicySet = text.parse().map_err(|errors| syntax_error(text, &errors))?;
    if rules.num_of_templates() > 0 {
        return Err(PolicyError::Template);
    }
    if rules.policies().any(|rule| {
        rule.annotation("id")
            .is_some_and(|name| name.len() > MAX_NAME_BYTES)
    }) {
        return Err(PolicyError::TooLarge);
    }
    Ok(rules)
}

fn syntax_error(text: &str, errors: &ParseErrors) -> PolicyError {
    let offset = miette::Diagnostic::labels(errors)
        .and_then(|mut labels| labels.next())
        .map_or(0, |label| label.offset());
    let (before, after) = text.split_at_checked(offset).unwrap_or((text, ""));
    let is_fraction =
        before.ends_with('.') && after.starts_with(|letter: char| letter.is_ascii_digit());
    let hint = if is_fraction {
        r#"; write a fraction as decimal("99.95")"#
    } else {
        ""
    };
    PolicyError::Syntax {
        line: before.matches('\n').count() + 1,
        message: format!("{errors}{hint}"),
    }
}
