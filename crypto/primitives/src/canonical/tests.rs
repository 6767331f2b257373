use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::*;

fn raw(text: &str) -> &RawValue {
    serde_json::from_str(text).unwrap()
}

fn form(text: &str) -> Result<String, CanonicalError> {
    canonical(raw(text).get(), &[], Fractions::Rounded)
}

#[test]
fn large_integers_keep_their_digits() {
    for text in [
        "[9223372036854775807]",
        "[9223372036854775806]",
        "[-123456789012345678901234567890]",
    ] {
        assert_eq!(form(text).unwrap(), text);
    }
    assert_eq!(
        form("[1.0, -0, -0.0, 1E2, 1e21]").unwrap(),
        "[1,0,0,100,1e+21]"
    );
}

#[test]
fn arguments_that_a_server_can_read_differently_have_different_digests() {
    let digest = |number: &str| arguments_digest(Some(raw(&format!("[{number}]")))).unwrap();
    for (one, other) in [
        ("1234567890123456789.0", "1234567890123456800"),
        ("1234567890123456800.0", "1234567890123456800"),
        ("1.2345678901234568e18", "1234567890123456800"),
        ("9007199254740993.0", "9007199254740992.0"),
        ("0.10000000000000000001", "0.1"),
        ("1e-400", "0"),
        ("1e-99999999999999999999", "0"),
    ] {
        assert_ne!(digest(one), digest(other), "{one}");
    }
    for (one, other) in [
        ("1.0", "1"),
        ("49.90", "49.9"),
        ("1E20", "100000000000000000000"),
        ("-0.0", "0"),
        ("1e21", "1e+21"),
    ] {
        assert_eq!(digest(one), Digest::of(format!("[{other}]").as_bytes()));
    }
}

#[test]
fn missing_arguments_count_as_an_empty_object() {
    assert_eq!(arguments_digest(None::<&RawValue>), Ok(Digest::of(b"{}")));
}

#[test]
fn a_result_loses_only_its_top_level_protocol_members() {
    let result = raw(r#"{"resultType":"complete","_meta":{"a":1},"x":{"_meta":2}}"#);
    assert_eq!(
        result_digest(result),
        Ok(Digest::of(br#"{"x":{"_meta":2}}"#))
    );
}

#[test]
fn json_without_one_meaning_is_refused() {
    assert_eq!(
        form(r#"[{"a":1,"\u0061":2}]"#),
        Err(CanonicalError::RepeatedMember)
    );
    assert_eq!(form(r#""\ud800""#), Err(CanonicalError::LoneSurrogate));
    assert_eq!(form("1e400"), Err(CanonicalError::NumberOutOfRange));
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(form(&nested(MAX_JSON_DEPTH)).is_ok());
    assert_eq!(
        form(&nested(MAX_JSON_DEPTH + 1)),
        Err(CanonicalError::TooDeep)
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(any::<char>(), 0..6).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn another_implementation_agrees(value in any_json()) {
        let expected = serde_json_canonicalizer::to_string(&value).unwrap();
        prop_assert_eq!(form(&format!("{value:#}")).unwrap(), expected);
    }
}
