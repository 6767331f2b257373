use std::process::{Command, Output};

fn tenzro(arguments: &[&str]) -> std::io::Result<Output> {
    Command::new(env!("CARGO_BIN_EXE_tenzro"))
        .args(arguments)
        .output()
}

#[test]
fn the_demo_holds_outside_the_checkout() {
    let output = Command::new(env!("CARGO_BIN_EXE_tenzro"))
        .args(["demo", "--json"])
        .current_dir("/")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["entries"], 6);
}

#[test]
fn a_file_that_is_not_there_is_named() {
    let output = tenzro(&["genesis", "anchor", "--file", "no\u{1b}[2J.json"]).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains(r"cannot read no\u{1b}[2J.json")
    );
}
