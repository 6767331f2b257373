//! The published test vectors. To write them anew, empty their directory and run the tests of forgeries with `TENZRO_WRITE_VECTORS=1`.

use serde_json::{Value, json};
use tenzro_forge::*;

#[test]
fn each_vector_has_its_stated_result() {
    let read = |name: &Value| {
        Some(
            serde_json::from_slice::<Value>(
                &zstd::decode_all(&*std::fs::read(vectors().join(name.as_str()?)).unwrap())
                    .unwrap(),
            )
            .unwrap(),
        )
    };
    let cases =
        serde_json::from_slice::<Value>(&std::fs::read(vectors().join("cases.json")).unwrap())
            .unwrap();
    assert!(cases.as_array().unwrap().len() > 50);
    for case in cases.as_array().unwrap() {
        let pack = read(&case["pack"]).unwrap();
        let checkpoint = read(&case["checkpoint"]);
        let report = Case {
            pack: &pack,
            anchor: &case["anchor"],
            asked: &case["asked"],
            checkpoint: checkpoint.as_ref(),
        }
        .verify();
        assert_eq!(
            essence(&json!(report.ok())),
            case["expect"],
            "{}",
            case["pack"]
        );
    }
}
