//! Programs that sign in without a shared secret.

use std::fs;

use serde_json::json;

use crate::{clients::run_client, harness::*};

const CLUSTER: &str = "https://cluster.invalid";

#[tokio::test]
async fn a_workload_trades_its_platforms_token_by_the_issuer_and_subject_in_its_terms() {
    let company = Company::start(&format!(
        "[[workload_issuers]]\nissuer = 'ISSUER'\n[[workload_issuers]]\nissuer = '{CLUSTER}'\njwks_file = '../jwks.json'"
    ));
    let node = &company.node;
    let terms = |issuer: &str, subject: &str| {
        format!("allow = ['*']\nworkloads = [{{issuer = '{issuer}', subject = '{subject}'}}]")
    };
    fs::write(node.path("wide.toml"), terms(CLUSTER, "repo:*")).unwrap();
    assert_has(
        node.error("agent apply wide.toml --yes"),
        "says whose the workload is",
    );
    let pod = node.applied("pod", &terms(CLUSTER, "system:serviceaccount:prod:*"));
    node.applied("job", &terms(&company.issuer, "repo:acme/app:*"));
    let trade = async |request| {
        let token = company.signed(request).await + "\n";
        company
            .post(
                "token",
                &[
                    (
                        "grant_type",
                        "urn:ietf:params:oauth:grant-type:token-exchange",
                    ),
                    ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
                    ("subject_token", &token),
                ],
            )
            .await
    };
    let good = json!({"iss": CLUSTER, "sub": "system:serviceaccount:prod:bot", "aud": [node.url]});
    for (claim, value, reason) in [
        ("iss", json!("https://unlisted.invalid"), "its issuer"),
        ("iss", json!(company.issuer), "name the workload"),
        (
            "sub",
            json!("system:serviceaccount:test:bot"),
            "name the workload",
        ),
        ("aud", json!(CLUSTER), "its audience"),
        ("exp", json!(1), "has expired"),
        ("nbf", json!(9_000_000_000_u64), "in the future"),
    ] {
        let mut claims = good.clone();
        claims[claim] = value;
        assert_has(trade(json!({"claims": claims})).await.refusal(), reason);
    }
    assert_has(
        trade(json!({"claims": good, "header": {"alg": "HS256"}}))
            .await
            .refusal(),
        "its algorithm",
    );
    assert_has(
        trade(json!({"claims": good, "key": "stranger"}))
            .await
            .refusal(),
        "its signature",
    );
    let by_discovery =
        trade(json!({"claims": {"sub": "repo:acme/app:ref:refs/heads/main", "aud": node.did()}}))
            .await;
    assert_eq!(company.status(&by_discovery).await, 200);

    let tokens = trade(json!({"claims": good})).await;
    assert_has(tokens.text("issued_token_type"), "access_token");
    assert_eq!(company.status(&tokens).await, 200);
    assert_eq!(
        node.entries(&pod).await[0]["client"],
        format!("system:serviceaccount:prod:bot at {CLUSTER}")
    );
    node.applied("pod", &terms(CLUSTER, "system:serviceaccount:prod:other"));
    assert_eq!(
        company.mcp(&tokens).outcome("echo", &json!({})).await,
        "refused terms workloads"
    );
    node.verified(&pod);
}

#[tokio::test]
async fn the_official_client_signs_in_with_a_key_of_the_agents_terms() {
    let node = Node::dev();
    outside(
        &node.path(""),
        "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out agent.pem",
    );
    outside(
        &node.path(""),
        "openssl pkey -in agent.pem -pubout -outform der -out agent.der",
    );
    let public = fs::read(node.path("agent.der")).unwrap();
    let agent = node.applied(
        "a",
        &format!(
            "allow = ['*']\nkeys = ['{}']",
            const_hex::encode(&public[public.len() - 65..])
        ),
    );
    let credentials = json!({"client_id": agent.did, "private_key": fs::read_to_string(node.path("agent.pem")).unwrap()});
    let mcp = Mcp {
        token: Some(credentials.to_string()),
        ..node.anonymous().at("mock")
    };
    run_client(
        "node",
        "client.js",
        "auto",
        &mcp,
        &json!([{"name": "echo", "arguments": {}}]),
    );
    let log = node.log_of(&agent).await;
    assert_eq!(
        [&log[1]["detail"]["issued"]["basis"], &log[2]["completion"]],
        ["agent_key", "ok"]
    );
}
