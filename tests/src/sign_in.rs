//! How agents get tokens by themselves, and how tokens end.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::{SystemTime, UNIX_EPOCH},
};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Did, Digest};
use tenzro_requests::TokenRequest;

use crate::{clients::run_client, harness::*};

async fn status(node: &Node, token: &Value) -> u16 {
    Mcp {
        token: token.as_str().map(String::from),
        ..node.anonymous()
    }
    .status_of("echo", json!({}))
    .await
}

async fn oauth(node: &Node, route: &str, form: String, proof: Option<String>) -> Value {
    let request = http()
        .post(format!("{}/oauth/{route}", node.url))
        .header("content-type", "application/x-www-form-urlencoded")
        .body(form);
    proof
        .into_iter()
        .fold(request, |request, proof| request.header("dpop", proof))
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap_or_default()
}

fn grant(did: &str, secret: &Value) -> String {
    format!(
        "grant_type=client_credentials&client_id={did}&client_secret={}",
        secret.as_str().unwrap()
    )
}

#[tokio::test]
async fn the_official_clients_sign_in_from_the_metadata_alone_or_through_the_bridge() {
    let mut node = Node::new();
    node.serve(json!({"files": filesystem_server(&node.path(""))}));
    node.start();
    let agent = node.agent("a", "list_allowed_*");
    let secret = node.json(&format!("agent client-secret {}", agent.did));
    let mut with_dpop = secret.clone();
    with_dpop["dpop"] = json!(true);
    let bridge = json!({"command": binary("tenzro"), "args": ["mcp", "connect", agent.did, "--rpc", node.url, "--data-dir", node.path("data")]});
    let python = python();
    let by_secret = json!({"client_secret": secret["token_id"]});
    for (program, script, mode, path, credentials, basis) in [
        ("node", "client.js", "legacy", "?auth", &secret, &by_secret),
        (
            "node",
            "client.js",
            "auto",
            "/files",
            &with_dpop,
            &by_secret,
        ),
        (&python, "client.py", "auto", "?auth", &secret, &by_secret),
        (
            &python,
            "client.py",
            "legacy",
            "/files",
            &secret,
            &by_secret,
        ),
        (
            "node",
            "client.js",
            "legacy",
            "",
            &bridge,
            &json!("agent_key"),
        ),
        (
            &python,
            "client.py",
            "auto",
            "",
            &bridge,
            &json!("agent_key"),
        ),
    ] {
        let mcp = Mcp {
            url: format!("{}/mcp{path}", node.url),
            token: Some(credentials.to_string()),
        };
        let got = run_client(
            program,
            script,
            mode,
            &mcp,
            &json!([{"name": "list_allowed_directories", "arguments": {}}]),
        );
        assert_eq!(got["tools"][0], "list_allowed_directories");
        let log = node.log_of(&agent).await;
        let [.., issued, call] = &log[..] else {
            panic!("two entries")
        };
        assert_eq!(
            (&call["hash"], &call["completion"]),
            (&entry_of(&got["results"][0])["hash"], &json!("ok"))
        );
        assert_eq!(
            (
                &issued["detail"]["issued"]["basis"],
                &issued["detail"]["issued"]["is_bound"]
            ),
            (basis, &json!(credentials == &with_dpop))
        );
    }
}

#[tokio::test]
async fn the_bridge_renews_its_token_and_its_repeat_of_a_held_call_uses_the_grant() {
    let node = Node::dev();
    let agent = node.agent("a", "* --needs-approval echo");
    let mut bridge = node
        .command(&[])
        .args(["mcp", "connect", &agent.did])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = bridge.stdin.take().unwrap();
    let mut output = BufReader::new(bridge.stdout.take().unwrap()).lines();
    let mut call = move || {
        writeln!(input, r#"{{"jsonrpc": "2.0", "id": "x", "method": "tools/call", "params": {{"name": "echo", "arguments": {{"n": 1}}}}}}"#).unwrap();
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()
    };
    let reference = call()["result"]["_meta"]["tenzro/approval"].take();
    node.json(&format!("agent revoke-tokens {}", agent.did));
    assert_has(text_of(&call()["result"]), "nobody has granted it yet");
    node.json(&format!(
        "approval grant {} --yes",
        reference.as_str().unwrap()
    ));
    assert_eq!(text_of(&call()["result"]), r#"{"n": 1}"#);
    assert_has(text_of(&call()["result"]), "is held");
    node.json(&format!("agent revoke-tokens {}", agent.did));
    node.json(&format!("agent revoke {}", agent.did));
    assert_has(&call()["error"], "cannot sign in: the agent is revoked");
    drop(call);
    assert!(bridge.wait().unwrap().success());
}

#[tokio::test]
async fn a_token_or_a_secret_is_revoked_singly_or_with_all_and_that_is_recorded() {
    let mut node = Node::dev();
    let agent = node.agent("a", "*");
    let other = node.agent("b", "*");
    let [by_id, by_holder] = [(); 2].map(|()| node.json(&format!("agent token {}", agent.did)));
    let secret = node.json(&format!("agent client-secret {}", agent.did))["client_secret"].take();
    assert_eq!(status(&node, &secret).await, 401, "a secret is no token");
    for (form, expected) in [
        (grant(&agent.did, &json!(agent.token)), "invalid_client"),
        (grant(&other.did, &secret), "invalid_client"),
        (
            grant(&agent.did, &secret) + "&resource=http://other.example/mcp",
            "invalid_target",
        ),
        ("grant_type=password".into(), "unsupported_grant_type"),
    ] {
        assert_eq!(oauth(&node, "token", form, None).await["error"], expected);
    }

    node.json(&format!(
        "agent revoke-tokens {} --token-id {}",
        agent.did,
        by_id["token_id"].as_str().unwrap()
    ));
    oauth(
        &node,
        "revoke",
        format!("token={}", by_holder["access_token"].as_str().unwrap()),
        None,
    )
    .await;
    node.restart();
    assert_eq!(
        [
            status(&node, &by_id["access_token"]).await,
            status(&node, &by_holder["access_token"]).await,
            status(&node, &json!(agent.token)).await
        ],
        [401, 401, 200]
    );
    node.json(&format!("agent revoke-tokens {}", agent.did));
    assert_eq!(
        [
            status(&node, &json!(agent.token)).await,
            status(&node, &json!(other.token)).await
        ],
        [401, 200]
    );
    assert_eq!(
        oauth(&node, "token", grant(&agent.did, &secret), None).await["error"],
        "invalid_client"
    );

    let log = node.log_of(&agent).await;
    let actions: Vec<&str> = log
        .iter()
        .filter_map(|entry| Some(entry["detail"].as_object()?.keys().next()?.as_str()))
        .collect();
    assert_eq!(
        actions,
        [
            "issued",
            "issued",
            "issued",
            "issued",
            "revoked",
            "revoked",
            "revoked_all"
        ]
    );
    assert!(!node.holds_on_disk(secret.as_str().unwrap()));
}

#[tokio::test]
async fn an_agents_key_gets_a_token_only_for_that_agent_by_a_fresh_challenge_of_this_node() {
    let mut node = Node::dev();
    let agent = node.agent("a", "*");
    let other = node.agent("b", "*");
    let key = SoftwareKey::load(&node.path(&format!(
        "data/keys/agent-{:.16}.key",
        agent.did.parse::<Did>().unwrap().digest().to_string()
    )))
    .unwrap();
    let chain = node.genesis().anchor().chain();
    let challenge = async |node: &Node, did: &str| -> TokenRequest {
        serde_json::from_value(
            node.rpc("tenzro_getTokenChallenge", json!({"agent_did": did}))
                .await["request"]
                .take(),
        )
        .unwrap()
    };
    let signed = |request: TokenRequest| json!({"signature": key.sign_as_root(&chain.statement(&request)).unwrap(), "request": request});
    let good = challenge(&node, &agent.did).await;
    for request in [
        challenge(&node, &other.did).await,
        TokenRequest {
            nonce: Digest::ZERO,
            ..good.clone()
        },
        TokenRequest {
            client_secret: true,
            ..good.clone()
        },
        TokenRequest {
            expires_in: 86_400,
            ..good.clone()
        },
    ] {
        assert_has(
            node.rpc_error("tenzro_issueAccessToken", signed(request))
                .await,
            "-32001",
        );
    }
    let token = node
        .rpc("tenzro_issueAccessToken", signed(good.clone()))
        .await["access_token"]
        .take();
    assert_eq!(status(&node, &token).await, 200);
    assert_has(
        node.rpc_error("tenzro_issueAccessToken", signed(good.clone()))
            .await,
        "served already",
    );
    node.restart();
    assert_has(
        node.rpc_error("tenzro_issueAccessToken", signed(good))
            .await,
        "from before the node started",
    );
}

#[tokio::test]
async fn a_bound_token_works_only_with_a_fresh_proof_by_its_key_for_that_request() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let key = Ed25519KeyPair::generate().unwrap();
    let thief = Ed25519KeyPair::generate().unwrap();
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let proof = |named: &Ed25519KeyPair, signer: &Ed25519KeyPair, claims: &Value| {
        let header = json!({"typ": "dpop+jwt", "alg": "EdDSA", "jwk": {"kty": "OKP", "crv": "Ed25519", "x": encode(named.public_key().as_ref())}});
        let text = [&header, claims]
            .map(|part| encode(part.to_string().as_bytes()))
            .join(".");
        format!("{text}.{}", encode(signer.sign(text.as_bytes()).as_ref()))
    };
    let secret = node.json(&format!("agent client-secret {}", agent.did))["client_secret"].take();
    let claims =
        json!({"jti": "0", "htm": "POST", "htu": format!("{}/oauth/token", node.url), "iat": now});
    let issued = oauth(
        &node,
        "token",
        grant(&agent.did, &secret),
        Some(proof(&key, &key, &claims)),
    )
    .await;
    assert_eq!(
        (
            &issued["token_type"],
            status(&node, &issued["access_token"]).await
        ),
        (&json!("DPoP"), 401)
    );

    let token = issued["access_token"].as_str().unwrap();
    let good = json!({"jti": "1", "htm": "POST", "htu": format!("{}/mcp", node.url), "iat": now, "ath": encode(Digest::of(token.as_bytes()).as_bytes())});
    let with = |name: &str, value: Value| {
        let mut claims = good.clone();
        claims[name] = value;
        proof(&key, &key, &claims)
    };
    let mut fractional = good.clone();
    fractional["jti"] = json!("2");
    fractional["iat"] = json!(now as f64 + 0.25);
    for (proof, expected) in [
        (proof(&thief, &thief, &good), 401),
        (proof(&key, &thief, &good), 401),
        (with("htm", json!("GET")), 401),
        (with("htu", json!("http://other.example/mcp")), 401),
        (with("iat", json!(now - 600)), 401),
        (with("ath", json!("x")), 401),
        (proof(&key, &key, &good), 200),
        (proof(&key, &key, &good), 401),
        (proof(&key, &key, &fractional), 200),
    ] {
        let request = node
            .anonymous()
            .request(r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#);
        assert_eq!(
            request
                .header("authorization", format!("DPoP {token}"))
                .header("dpop", proof)
                .send()
                .await
                .unwrap()
                .status(),
            expected
        );
    }
}
