//! RFC 8785's own test data.

use std::fs;

use serde_json::value::RawValue;
use tenzro_primitives::canonical_json;

use crate::harness::*;

#[test]
#[cfg_attr(not(has_vectors), ignore = "needs TENZRO_VECTORS")]
fn the_published_vectors_give_their_canonical_forms() {
    let folder = outside_vectors().join("jcs");
    for name in [
        "arrays",
        "french",
        "structures",
        "unicode",
        "values",
        "weird",
    ] {
        let read =
            |side: &str| fs::read_to_string(folder.join(format!("{side}/{name}.json"))).unwrap();
        assert_eq!(
            canonical_json(&RawValue::from_string(read("input")).unwrap())
                .unwrap()
                .get(),
            read("output"),
            "{name}"
        );
    }
}
