use super::*;
use crate::{Offered, Stock};

const ALL: &str = "permit (principal, action, resource);";

/// "allowed", or the rule with its failure.
fn verdict(policy: &Policy, tool: &str, arguments: &str) -> String {
    verdict_for("a", policy, tool, arguments)
}

fn verdict_for(agent: &str, policy: &Policy, tool: &str, arguments: &str) -> String {
    let root = format!("did:tenzro:machine:{}", "11".repeat(32))
        .parse()
        .unwrap();
    let (upstream, tool) = tool.split_once('/').unwrap();
    let question = Question {
        person: None,
        terms: &Terms::new(root, agent.into()),
        upstream,
        tool,
        surface: Surface::Mcp,
    };
    match policy.permit(&question, Some(&serde_json::from_str(arguments).unwrap())) {
        Ok(()) => "allowed".into(),
        Err(Denial { rule, failure }) => format!("{rule} {}", failure.unwrap_or_default())
            .trim()
            .into(),
    }
}

fn forbidding(rule: &str) -> Result<Policy, PolicyError> {
    Policy::parse(&format!("{ALL} @id(\"guard\") forbid {rule};"))
}

fn billing() -> Inventory {
    let refund = Offered {
        name: "refund".into(),
        parameters: Some(vec!["amount".into()]),
    };
    Inventory::new([(
        "billing".into(),
        Stock::Tools(vec![refund, Offered::named("balance")]),
    )])
}

#[test]
fn a_cap_is_one_plain_rule() {
    let policy =
        forbidding("(principal, action, resource) unless { context.arguments.amount <= 100 }")
            .unwrap();
    for (amount, expected) in [
        ("49.99", "allowed"),
        ("100", "allowed"),
        ("100.00", "allowed"),
        ("1e2", "allowed"),
        ("\"49.99\"", "allowed"),
        ("100.01", "guard"),
        ("\"100.01\"", "guard"),
        ("1e300", "guard"),
        ("99999999999999999999999", "guard"),
        (
            "100.000000000000000001",
            "guard a number is so near its limit that rounding would decide",
        ),
        (
            "\"1e999999999\"",
            "guard the argument \"amount\" is too long a number",
        ),
        ("\"1,000\"", "guard the argument \"amount\" is not a number"),
        ("\"0x10\"", "guard the argument \"amount\" is not a number"),
        ("[1]", "guard the argument \"amount\" is not a number"),
        ("null", "guard the argument \"amount\" is missing"),
    ] {
        assert_eq!(
            verdict(
                &policy,
                "billing/refund",
                &format!("{{\"amount\": {amount}}}")
            ),
            expected,
            "{amount}"
        );
    }
}

#[test]
fn arithmetic_and_fractions_are_exact() {
    let rule = r#"(principal, action, resource) when { context.arguments has item.price && context.arguments.item.price * context.arguments.count - 1 > decimal("-0.7") }"#;
    let policy = forbidding(rule).unwrap();
    assert_eq!(
        verdict(&policy, "a/b", r#"{"item": {"price": 0.1}, "count": 3}"#),
        "allowed"
    );
    assert_eq!(
        verdict(&policy, "a/b", r#"{"item": {"price": 0.1001}, "count": 3}"#),
        "guard"
    );
    assert_eq!(verdict(&policy, "a/b", "{}"), "allowed");
}

#[test]
fn a_number_is_equal_to_its_numeral_and_to_no_other_text() {
    let policy =
        forbidding("(principal, action, resource) when { context.arguments.account == 7 }")
            .unwrap();
    let verdicts = ["7", "7.0", "\"7\"", "8", "\"seven\""]
        .map(|account| verdict(&policy, "a/b", &format!("{{\"account\": {account}}}")));
    assert_eq!(verdicts, ["guard", "guard", "guard", "allowed", "allowed"]);
}

#[test]
fn a_permit_that_fails_says_why() {
    let policy = Policy::parse("@id(\"small\") permit (principal, action, resource) when { context.arguments.amount < 5 };").unwrap();
    assert_eq!(verdict(&policy, "a/b", r#"{"amount": 4.5}"#), "allowed");
    assert_eq!(verdict(&policy, "a/b", r#"{"amount": 5.5}"#), "default");
    assert_eq!(
        verdict(&policy, "a/b", r#"{"amount": true}"#),
        "default for the rule \"small\" the argument \"amount\" is not a number"
    );
}

#[test]
fn a_rule_that_can_never_match_is_an_error() {
    for (rule, advice) in [
        (
            r#"(principal, action, resource == Tool::"billing__refund")"#,
            r#"Tool::"billing/refund""#,
        ),
        (
            r#"(principal, action, resource == Tool::"refund")"#,
            "SERVER/refund",
        ),
        (
            r#"(principal, action, resource == Tool::"billing/*")"#,
            "no pattern",
        ),
        (
            r#"(principal, action, resource == Upstream::"billing")"#,
            "resource in Upstream",
        ),
        (
            r#"(principal, action, resource in Server::"billing")"#,
            "the types are",
        ),
        (
            r#"(principal, action, resource is Upstream)"#,
            "can never hold",
        ),
        (
            r#"(principal == Agent::"refunds", action, resource)"#,
            r#"principal.name == "refunds""#,
        ),
        (
            r#"(principal in Root::"acme", action, resource)"#,
            "root's DID",
        ),
        (
            r#"(principal, action == Action::"tools/call", resource)"#,
            r#"Action::"call""#,
        ),
        (
            r#"(principal, action in [Action::"call", Action::"read"], resource)"#,
            r#"Action::"call""#,
        ),
        (
            r#"(principal, action, resource) when { resource in [Tool::"billing__refund"] }"#,
            "billing/refund",
        ),
        (
            r#"(principal, action, resource) when { resource == "billing/refund" }"#,
            "can never hold",
        ),
        (
            r#"(principal, action, resource) when { resource.name == "delete_*" }"#,
            "`like`",
        ),
        (
            r#"(principal, action, resource) when { context has amount }"#,
            "context.arguments",
        ),
        (
            r#"(principal, action, resource) when { resource.server == "billing" }"#,
            "resource.upstream",
        ),
        (
            r#"(principal, action, resource) when { context.surface == "MCP" }"#,
            "mcp_compact",
        ),
        (
            r#"(principal, action, resource) when { context.arguments.amount > 99.95 }"#,
            "decimal(",
        ),
    ] {
        let error = forbidding(rule)
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default();
        assert!(error.contains(advice), "{rule}: {error}");
    }
}

#[test]
fn a_misspelt_name_refuses_the_calls_that_it_was_meant_for() {
    for rule in [
        r#"(principal, action, resource == Tool::"biling/refund")"#,
        r#"(principal, action, resource == Tool::"billing/refnud")"#,
        r#"(principal, action, resource == Tool::"billing/billing__refund")"#,
        r#"(principal, action, resource) when { resource.name == "billing__refund" }"#,
        r#"(principal, action, resource) when { resource.name like "Refund*" }"#,
        r#"(principal, action, resource == Tool::"billing/refund") when { context.arguments has amout }"#,
    ] {
        let policy = forbidding(rule).unwrap();
        assert_eq!(policy.review(&billing()).len(), 1, "{rule}");
        assert!(
            verdict(&policy, "billing/refund", "{}").starts_with("guard that rule"),
            "{rule}"
        );
        assert_eq!(
            verdict(&policy, "billing/balance", "{}"),
            "allowed",
            "{rule}"
        );
    }
}

#[test]
fn a_name_that_is_near_no_other_or_is_for_elsewhere_refuses_nothing() {
    let far = forbidding(r#"(principal, action, resource in Upstream::"mail")"#).unwrap();
    let elsewhere = Policy::parse(&format!(
        "{ALL} @elsewhere forbid (principal, action, resource in Upstream::\"billing2\");"
    ))
    .unwrap();
    for (policy, doubts) in [(far, 1), (elsewhere, 0)] {
        assert_eq!(policy.review(&billing()).len(), doubts);
        assert_eq!(verdict(&policy, "billing/refund", "{}"), "allowed");
    }
}

#[test]
fn what_is_remembered_of_one_agent_never_decides_for_another() {
    let root = format!("did:tenzro:machine:{}", "11".repeat(32))
        .parse()
        .unwrap();
    let barred = Terms::new(root, "barred".into()).agent_did();
    for rule in [
        format!("(principal == Agent::\"{barred}\", action, resource)"),
        "(principal, action, resource) when { [principal.name].contains(\"barred\") }".into(),
        format!("(principal, action, resource) when {{ Agent::\"{barred}\" has name }}"),
    ] {
        let policy = forbidding(&rule).unwrap();
        let verdicts =
            ["a", "barred", "a"].map(|agent| verdict_for(agent, &policy, "billing/refund", "{}"));
        assert_eq!(verdicts, ["allowed", "guard", "allowed"], "{rule}");
    }
}

#[test]
fn what_is_remembered_of_one_call_never_decides_for_other_arguments() {
    for condition in [
        "context.arguments has force",
        "context has arguments && context.arguments has force",
        "context.arguments == {force: true}",
        "{all: context.arguments}.all has force",
    ] {
        let policy = forbidding(&format!(
            "(principal, action, resource) when {{ {condition} }}"
        ))
        .unwrap();
        let verdicts = ["{}", r#"{"force":true}"#, "{}"]
            .map(|arguments| verdict(&policy, "billing/refund", arguments));
        assert_eq!(verdicts, ["allowed", "guard", "allowed"], "{condition}");
    }
}
