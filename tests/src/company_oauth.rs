//! A person signs in at the company's provider, as MCP's authorization has it.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

const INTERNAL: &str = "internal_client_hosts = ['localhost']";

#[tokio::test]
async fn the_official_clients_sign_a_person_in_from_the_url_alone() {
    let (company, agent) = Company::with_desk(INTERNAL);
    let node = &company.node;
    let document = format!("{}/public.json", company.documents);
    for (program, script, mode, more, client) in [
        (
            "node",
            "company_client.js",
            "legacy",
            None,
            "self-registered: TypeScript",
        ),
        (
            "node",
            "company_client.js",
            "auto",
            Some(&document),
            &document,
        ),
        (
            &python(),
            "company_client.py",
            "auto",
            None,
            "self-registered: Python",
        ),
        (
            &python(),
            "company_client.py",
            "legacy",
            None,
            "self-registered: Python",
        ),
    ] {
        let output = Command::new(program)
            .args([&peer(script), &node.anonymous().url, mode, "u-alice"])
            .args(more)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script} {mode}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let got: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(got["tools"].as_array().unwrap().len() > 1, "{got}");
        let entry = node.entries(&agent).await.pop().unwrap();
        assert_eq!(
            entry["hash"],
            entry_of(got["results"].as_array().unwrap().last().unwrap())["hash"]
        );
        assert_eq!(
            (&entry["person"], &entry["client"]),
            (
                &json!({"issuer": company.issuer, "subject": "u-alice"}),
                &json!(client)
            )
        );
    }
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test]
async fn a_stranger_is_challenged_and_can_still_verify_evidence() {
    let (company, agent) = Company::with_desk("");
    let stranger = company.node.anonymous();
    let challenge = stranger
        .request(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}))
        .send()
        .await
        .unwrap();
    assert_eq!(challenge.status(), 401);
    assert_has(
        challenge.headers()["www-authenticate"].to_str().unwrap(),
        "/.well-known/oauth-protected-resource/mcp",
    );
    let answer = stranger
        .call(
            "verify_evidence",
            json!({"items": [{"terms": {"agent_did": agent.did}}]}),
        )
        .await;
    assert_eq!(
        answer["structuredContent"]["items"][0]["verified_on_chain"],
        true
    );
    let unchallenged = Mcp {
        url: format!("{}?anonymous", stranger.url),
        token: None,
    };
    assert_eq!(unchallenged.tool_names().await, ["verify_evidence"]);
}

#[tokio::test]
async fn a_code_or_a_refresh_token_works_once_and_only_for_its_client_and_resource() {
    let (company, agent) = Company::with_desk("");
    let own_server = format!("{}/mcp/mock", company.node.url);
    let page = company
        .authorize("u-alice", &[("resource", &own_server)])
        .await;
    assert_eq!(
        [page.param("state"), page.param("iss")],
        ["x y&z", &company.node.url]
    );
    for (changes, reason) in [
        (
            &[("code_verifier", "another")][..],
            "invalid_grant: the code_verifier",
        ),
        (
            &[("redirect_uri", "http://127.0.0.1:2/callback")],
            "invalid_grant: the redirect_uri",
        ),
        (
            &[("client_id", "backend"), ("client_secret", "s3cret+/~ %")],
            "invalid_grant: it was issued to another client",
        ),
        (&[("resource", &company.node.url)], "invalid_target"),
        (
            &[
                ("grant_type", "refresh_token"),
                ("refresh_token", &page.param("code")),
            ],
            "a code is no refresh token",
        ),
    ] {
        assert_has(company.redeem(&page, changes).await.refusal(), reason);
    }
    let narrow = company.redeem(&page, &[]).await;
    assert_eq!(
        company
            .mcp(&narrow)
            .at("mock")
            .status_of("echo", json!({}))
            .await,
        200
    );
    assert_has(
        company
            .mcp(&narrow)
            .try_call("echo", json!({}))
            .await
            .unwrap()
            .1,
        "for another endpoint",
    );
    assert_has(company.redeem(&page, &[]).await.refusal(), "used before");
    assert_eq!(
        company
            .mcp(&narrow)
            .at("mock")
            .status_of("echo", json!({}))
            .await,
        401
    );

    let first = company.sign_in("u-alice").await;
    let second = company.refresh(&first).await;
    company.control("faults", json!({"delay_ms": 500})).await;
    let (one, other) = tokio::join!(company.refresh(&second), company.refresh(&second));
    company.control("faults", json!({"delay_ms": 0})).await;
    let (third, refused) = if one.0["error"].is_null() {
        (one, other)
    } else {
        (other, one)
    };
    assert_has(
        refused.refusal(),
        "temporarily_unavailable: this refresh token has been used",
    );
    assert_eq!(company.status(&third).await, 200);
    assert_has(company.refresh(&first).await.refusal(), "used before");
    assert_has(company.refresh(&third).await.refusal(), "has ended");
    assert_eq!(company.status(&third).await, 401);

    let [by_holder, by_root] = [
        company.sign_in("u-alice").await,
        company.sign_in("u-bob").await,
    ];
    company
        .post("revoke", &[("token", by_holder.text("refresh_token"))])
        .await;
    assert_eq!(
        [
            company.status(&by_holder).await,
            company.status(&by_root).await
        ],
        [401, 200]
    );
    company
        .node
        .json(&format!("agent revoke-tokens {}", agent.did));
    assert_has(company.refresh(&by_root).await.refusal(), "has ended");
    assert!(!company.node.holds_on_disk(third.text("refresh_token")));
}

#[tokio::test]
async fn no_code_is_given_without_consent_in_this_browser_or_to_an_unregistered_redirect() {
    let (company, _) = Company::with_desk("");
    for (changes, reason) in [
        (
            ("redirect_uri", "http://127.0.0.1:1/other"),
            "has not registered it",
        ),
        (("redirect_uri", "javascript:alert(1)"), "has to be https"),
        (
            ("redirect_uri", "microsoft-edge:https://other.example/"),
            "has to be https",
        ),
        (("client_id", "nobody"), "no such client"),
        (("code_challenge_method", "plain"), "PKCE"),
        (("response_type", "token"), "response_type"),
        (("resource", "https://other.example/mcp"), "only for itself"),
    ] {
        let page = company.authorize("u-alice", &[changes]).await;
        assert_eq!((page.status, page.url.path()), (400, "/oauth/authorize"));
        assert_has(page.text, reason);
    }
    let register = async |metadata: Value| -> Value {
        http()
            .post(format!("{}/oauth/register", company.node.url))
            .json(&metadata)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    };
    assert_eq!(
        register(json!({"redirect_uris": ["http://plain.example/"]})).await["error"],
        "invalid_redirect_uri"
    );
    let client = register(
        json!({"client_name": "<b>app", "redirect_uris": [REDIRECT, "cursor://app/callback"]}),
    )
    .await;
    let id = ("client_id", client["client_id"].as_str().unwrap());

    let mut victim = Surfer::default();
    victim
        .open_as(&company.authorization_url(&[]), "u-alice")
        .await
        .param("code");
    let consent = victim.open(&company.authorization_url(&[id])).await;
    assert_has(&consent.text, "&lt;b&gt;app");
    assert_eq!(
        victim
            .submit(&consent, &[("deny", "yes")])
            .await
            .param("error"),
        "access_denied"
    );

    let mut flooder = Surfer::default();
    flooder.stops_before = Some("/auth?");
    let state = flooder
        .open(&format!("{}/oauth/console", company.node.url))
        .await
        .param("state");
    let mut attacker = Surfer::default();
    attacker.stops_before = Some("/auth?");
    let consent = attacker.open(&company.authorization_url(&[id])).await;
    assert_has(victim.submit(&consent, &[]).await.text, "another browser");
    let at_provider = attacker.submit(&consent, &[]).await;
    assert_has(
        victim.open(at_provider.url.as_str()).await.text,
        "another browser",
    );

    let page = company.authorize("u-alice", &[id]).await;
    assert_has(
        company.redeem(&page, &[id]).await.refusal(),
        "invalid_client",
    );
    assert_eq!(
        company
            .status(
                &company
                    .redeem(
                        &page,
                        &[
                            id,
                            ("client_secret", client["client_secret"].as_str().unwrap())
                        ]
                    )
                    .await
            )
            .await,
        200
    );

    let junk = format!(
        "{}/oauth/callback?state={state}&code=junk",
        company.node.url
    );
    until("junk codes reach the provider no more", async || {
        flooder.open(&junk).await.text.contains("wait a minute")
    })
    .await;
}

#[tokio::test]
async fn a_wrong_id_token_or_an_unverified_address_is_refused_with_its_reason() {
    let (company, _) = Company::with_desk("");
    for (fault, reason) in [
        (
            json!({"claims": {"iss": format!("{}/", company.issuer)}}),
            "its issuer",
        ),
        (json!({"claims": {"aud": ["other"]}}), "its audience"),
        (
            json!({"claims": {"aud": ["tenzro", "other"], "azp": "other"}}),
            "its azp",
        ),
        (json!({"claims": {"exp": 1}}), "has expired"),
        (json!({"claims": {"nonce": "old"}}), "its nonce"),
        (json!({"claims": {"sub": "u-bob"}}), "does not vouch"),
        (
            json!({"claims": {"_claim_names": {"groups": "elsewhere"}}}),
            "too many groups",
        ),
        (json!({"header": {"alg": "HS256"}}), "algorithm"),
        (json!({"header": {"alg": "none"}}), "algorithm"),
        (json!({"key": "stranger"}), "its signature"),
    ] {
        company.control("faults", json!({"id_token": fault})).await;
        assert_has(company.authorize("u-alice", &[]).await.text, reason);
    }
    company.control("faults", json!({"id_token": {}})).await;
    assert_eq!(company.status(&company.sign_in("u-alice").await).await, 200);
    assert_has(
        company.authorize("u-eve", &[]).await.text,
        "no verified e-mail address",
    );
    assert_has(
        company.authorize("u-mallory", &[]).await.text,
        "Terms name mallory@evil-example.com",
    );
}

#[tokio::test]
async fn a_metadata_document_is_fetched_only_from_outside_and_has_to_be_its_own() {
    let closed = Company::start("");
    for origin in [
        closed.documents.clone(),
        closed.documents.replace("localhost", "127.0.0.1"),
    ] {
        assert_has(
            closed
                .authorize(
                    "u-alice",
                    &[("client_id", &format!("{origin}/public.json"))],
                )
                .await
                .text,
            "private network",
        );
    }
    assert_eq!(closed.control("document_requests", json!({})).await, 0);

    let (company, _) = Company::with_desk(INTERNAL);
    for (name, reason) in [
        ("impostor.json", "not its own URL"),
        ("moved.json", "follows no redirect"),
        ("large.json", "over 32 KiB"),
        ("a/../public.json", "normal form"),
    ] {
        assert_has(
            company
                .authorize(
                    "u-alice",
                    &[("client_id", &format!("{}/{name}", company.documents))],
                )
                .await
                .text,
            reason,
        );
    }
    let id = format!("{}/keyed.json", company.documents);
    let page = company.authorize("u-alice", &[("client_id", &id)]).await;
    assert_has(
        company.redeem(&page, &[("client_id", &id)]).await.refusal(),
        "invalid_client",
    );
    let claims = json!({"iss": id, "sub": id, "aud": company.node.url});
    let with = async |assertion: &str| {
        company
            .redeem(
                &page,
                &[("client_id", &id), ("client_assertion", assertion)],
            )
            .await
    };
    assert_has(
        with(
            &company
                .signed(json!({"claims": claims, "key": "stranger"}))
                .await,
        )
        .await
        .refusal(),
        "its signature",
    );
    let assertion = company.signed(json!({"claims": claims})).await;
    assert_eq!(company.status(&with(&assertion).await).await, 200);
    assert_has(
        with(&assertion).await.refusal(),
        "invalid_client: the client's assertion is refused: it has been used",
    );
}

#[tokio::test]
async fn people_work_on_while_the_provider_is_down_and_lose_access_once_it_disables_them() {
    let (mut company, _) = Company::with_desk("");
    let [alice, bob] = [
        company.sign_in("u-alice").await,
        company.sign_in("u-bob").await,
    ];
    let unused = company.authorize("u-bob", &[]).await;
    let link = Surfer::default()
        .open_as(&format!("{}/oauth/console", company.node.url), "u-vera")
        .await;
    assert_has(link.url.as_str(), "/console#link=");
    assert_eq!(
        company.node.json("doctor")["checks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["name"] == "sign-in" && check["status"] == "ok")
            .count(),
        1
    );
    fs::write(company.node.path("data/oidc.secret"), "wrong").unwrap();
    assert_has(
        String::from_utf8(company.node.run("doctor").stdout).unwrap(),
        "refuses the node with invalid_client",
    );
    assert_has(
        company.refresh(&alice).await.refusal(),
        "temporarily_unavailable",
    );
    fs::write(company.node.path("data/oidc.secret"), "s3cret+/~ %").unwrap();

    company.control("faults", json!({"down": true})).await;
    company.node.restart();
    assert_eq!(company.status(&alice).await, 200);
    assert_has(
        company.refresh(&alice).await.refusal(),
        "temporarily_unavailable",
    );
    assert_eq!(company.node.run("doctor").status.code(), Some(1));

    company.control("faults", json!({"down": false})).await;
    company.control("accounts", json!({"u-bob": null})).await;
    company.node.seconds_ahead = 601;
    company.node.restart();
    assert_has(
        company
            .mcp(&bob)
            .try_call("echo", json!({}))
            .await
            .unwrap()
            .1,
        "has expired",
    );
    assert_has(
        company.refresh(&bob).await.refusal(),
        "invalid_grant: the identity provider does not vouch",
    );
    assert_has(
        company.redeem(&unused, &[]).await.refusal(),
        "the code has expired",
    );
    assert_eq!(company.status(&company.refresh(&alice).await).await, 200);
}

#[tokio::test]
async fn a_providers_grant_gets_its_client_a_token_without_a_browser() {
    let (company, agent) = Company::with_desk("");
    let trade = async |header: Value, changes: Value| {
        let mut claims = json!({"sub": "u-alice", "email": "alice@example.com", "aud": company.node.url, "client_id": "backend", "resource": company.node.anonymous().url});
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let assertion = company
            .signed(json!({"header": header, "claims": claims}))
            .await;
        company
            .post(
                "token",
                &[
                    ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                    ("assertion", &assertion),
                    ("client_id", "backend"),
                    ("client_secret", "s3cret+/~ %"),
                ],
            )
            .await
    };
    let header = json!({"typ": "oauth-id-jag+jwt"});
    assert_has(
        trade(json!({"typ": "JWT"}), json!({})).await.refusal(),
        "its typ",
    );
    for (changes, reason) in [
        (json!({"aud": company.node.anonymous().url}), "its audience"),
        (json!({"iss": "https://other.example"}), "its issuer"),
        (json!({"client_id": "app"}), "its client_id"),
        (json!({"iat": 1}), "has expired"),
        (
            json!({"resource": "https://other.example/mcp"}),
            "invalid_target",
        ),
        (json!({"email_verified": false}), "no verified e-mail"),
    ] {
        assert_has(trade(header.clone(), changes).await.refusal(), reason);
    }
    let tokens = trade(header, json!({})).await;
    assert!(tokens.0["refresh_token"].is_null());
    assert_eq!(company.status(&tokens).await, 200);
    let entry = company.node.entries(&agent).await.pop().unwrap();
    assert_eq!(
        [&entry["person"]["subject"], &entry["client"]],
        ["u-alice", "backend"]
    );
    company.node.verified(&agent);
}
