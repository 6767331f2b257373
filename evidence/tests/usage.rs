use std::process::Command;

#[test]
fn no_anchor_is_a_usage_error() {
    let output = Command::new(env!("CARGO_BIN_EXE_tenzro-verify"))
        .arg("pack.json")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("--genesis-hash")
    );
}

#[test]
fn the_verifier_links_no_database_async_runtime_or_network_code() {
    let tree = [
        "tree",
        "--offline",
        "--package",
        "tenzro-evidence",
        "--edges",
        "normal",
        "--prefix",
        "none",
    ];
    let tree = String::from_utf8(
        Command::new(env!("CARGO"))
            .args(tree)
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    let crates: Vec<&str> = tree
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(crates.contains(&"jmt"), "{tree}");
    for unwanted in ["rocksdb", "tokio", "hyper", "socket2", "mio"] {
        assert!(!crates.contains(&unwanted), "{unwanted}");
    }
}
