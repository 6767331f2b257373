//! RFC 3161 tokens from `openssl ts`, on packages and beside packs.

use std::{fs, path::PathBuf};

use axum::{Router, body::Bytes, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::*;

const CONFIGURATION: &str = "[tsa]\ndefault_tsa=a\n[a]\nserial=serial\nsigner_cert=tsa.pem\nsigner_key=tsa.key\nsigner_digest=sha256\n\
    default_policy=1.2.3.4.1\ndigests=sha256\ness_cert_id_alg=sha256\nclock_precision_digits=3\n";
const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

/// Serves an authority under `root.pem` in this directory, and returns its URL. At `/stale` it repeats its last reply.
async fn authority(directory: PathBuf, key: &str) -> String {
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("tsa.cnf"), CONFIGURATION).unwrap();
    let request = format!("openssl req -x509 -newkey {key} -nodes -days 2");
    outside(
        &directory,
        &format!("{request} -keyout root.key -out root.pem -subj /CN=root"),
    );
    let extensions =
        "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE";
    outside(
        &directory,
        &format!(
            "{request} -keyout tsa.key -out tsa.pem -subj /CN=stamper -CA root.pem -CAkey root.key {extensions}"
        ),
    );
    let last = directory.join("reply.tsr");
    let reply = async move |query: Bytes| {
        fs::write(directory.join("query.tsq"), query).unwrap();
        outside(
            &directory,
            "openssl ts -reply -config tsa.cnf -queryfile query.tsq -out reply.tsr",
        );
        fs::read(directory.join("reply.tsr")).unwrap()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new()
        .route("/", post(reply))
        .route("/stale", post(async move || fs::read(&last).unwrap()));
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// The exit code, and the status and detail of the check.
fn timestamp_of(node: &Node, line: &str) -> String {
    let (code, report) = node.run_verifier(line);
    let check = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == "timestamp")
        .unwrap();
    format!(
        "{code} {} {}",
        check["status"].as_str().unwrap(),
        check["detail"]
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_packages_token_holds_under_its_root_for_that_package_alone() {
    for key in ["rsa:2048", P256] {
        let node = Node::new();
        let url = authority(node.path("tsa"), key).await;
        let _ = authority(node.path("stranger"), P256).await;
        let node = node.with(&format!("--timestamp-url {url}")).started();
        let api = node.api();
        api.pin(&node).await;
        let (answer, bytes) = api.package(json!({})).await;
        let other = api.package(json!({})).await.1;
        assert_eq!(
            (
                node.failures(&bytes).len(),
                &api.get("/v1/forensics/packages").await["packages"][0]["timestamped"]
            ),
            (0, &json!(true))
        );
        assert_has(
            timestamp_of(&node, "package.json --pubkey node.pub"),
            "0 info \"there is a token, and it is not checked",
        );
        let checked = timestamp_of(
            &node,
            "package.json --pubkey node.pub --tsa-root tsa/root.pem",
        );
        assert!(
            checked.starts_with("0 pass") && checked.contains("CN=stamper"),
            "{checked}"
        );
        assert_has(
            timestamp_of(
                &node,
                "package.json --pubkey node.pub --tsa-root stranger/root.pem",
            ),
            "1 fail",
        );

        let mut package: Value = serde_json::from_slice(&bytes).unwrap();
        fs::write(
            node.path("token.der"),
            BASE64_STANDARD
                .decode(package["timestamp_proof"]["token"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
        let digest = &answer["package_hash"].as_str().unwrap()[7..];
        outside(
            &node.path(""),
            &format!(
                "openssl ts -verify -token_in -in token.der -digest {digest} -CAfile tsa/root.pem"
            ),
        );
        for proof in [
            serde_json::from_slice::<Value>(&other).unwrap()["timestamp_proof"].take(),
            Value::Null,
            json!({"type": "rfc3161", "token": "x"}),
        ] {
            package["timestamp_proof"] = proof;
            fs::write(node.path("package.json"), package.to_string()).unwrap();
            assert_has(
                timestamp_of(
                    &node,
                    "package.json --pubkey node.pub --tsa-root tsa/root.pem",
                ),
                "1 fail",
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pack_gets_its_token_beside_it_and_an_authority_that_fails_loses_no_export() {
    let node = Node::new();
    let url = authority(node.path("tsa"), P256).await;
    let node = node.with(&format!("--timestamp-url {url}/stale")).started();
    let agent = node.agent("a", "*");
    let api = node.api();
    let anchor = node.anchor_flags();
    let export = |url: &str| {
        node.run(&format!(
            "agent audit evidence export --agent {} --out pack.json --timestamp-url {url}",
            agent.did
        ))
    };
    let check = || {
        timestamp_of(
            &node,
            &format!("pack.json {anchor} --tsa-root tsa/root.pem"),
        )
    };

    let down = export(&format!("{url}/nothing?key=s3cret"));
    let warning = String::from_utf8(down.stderr).unwrap();
    assert!(
        down.status.success() && warning.contains("404") && !warning.contains("s3cret"),
        "{warning}"
    );
    assert_has(
        check(),
        "1 fail \"you gave an authority's root, and there is no token",
    );
    node.json(&format!(
        "agent audit evidence timestamp --file pack.json --timestamp-url {url}"
    ));
    assert_has(check(), "0 pass");
    outside(
        &node.path(""),
        "openssl ts -verify -in pack.json.tsr -data pack.json -CAfile tsa/root.pem",
    );
    assert_has(
        String::from_utf8(export(&format!("{url}/stale")).stderr).unwrap(),
        "is for an earlier file",
    );
    assert_has(check(), "1 fail");
    export(&url);
    assert_has(check(), "0 pass");

    api.pin(&node).await;
    let (answer, bytes) = api.package(json!({})).await;
    assert_has(&answer["timestamp_error"], "of no use");
    assert_eq!(node.failures(bytes), [""; 0]);
    node.json(&format!(
        "agent audit evidence timestamp --file package.json --timestamp-url {url}"
    ));
    assert_has(
        timestamp_of(
            &node,
            "package.json --pubkey node.pub --tsa-root tsa/root.pem",
        ),
        "0 pass",
    );
}
