//! People who act as one agent: who may, what the evidence says of them, and how they are kept apart.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn terms_name_people_without_their_addresses_and_hold_at_each_call() {
    let company = Company::start("");
    let node = &company.node;
    let terms = |users: &str| node.applied("desk", &format!("allow = ['*']\nusers = [{users}]"));
    assert_has(
        node.error("agent create wide --allow * --users *example.com"),
        "in users, write",
    );
    let desk = terms("'BOB@example.com', 'group:support'");
    assert!(
        !node
            .json(&format!("agent show {}", desk.did))
            .to_string()
            .to_lowercase()
            .contains("bob")
    );
    assert_eq!(node.json("agent apply agents --yes")["changed"], json!([]));
    let [alice, bob] = [
        company.mcp_of("u-alice").await,
        company.mcp_of("u-bob").await,
    ];
    assert_eq!(company.authorize("u-vera", &[]).await.status, 403);
    terms("'bob@example.com'");
    assert_eq!(
        [
            alice.outcome("echo", &json!({})).await,
            bob.outcome("echo", &json!({})).await
        ],
        ["refused terms users", "allowed"]
    );

    let other = node.agent("other", "* --users *@example.com");
    let closed = node.agent("closed", "*");
    let mut browser = Surfer::default();
    let choice = browser
        .open_as(&company.authorization_url(&[]), "u-bob")
        .await;
    assert_eq!(
        browser
            .submit(&choice, &[("agent", &closed.did)])
            .await
            .status,
        403
    );
    for page in [
        browser.submit(&choice, &[("agent", &other.did)]).await,
        company
            .authorize("u-bob", &[("scope", "openid agent:other")])
            .await,
    ] {
        company.status(&company.redeem(&page, &[]).await).await;
    }
    assert_eq!(node.entries(&other).await.len(), 2);
}

#[tokio::test]
async fn the_policy_sees_the_person_and_their_groups_as_the_provider_last_gave_them() {
    let (mut company, agent) = Company::with_desk("");
    let policy = r#"permit (principal, action, resource);
        @id("support") forbid (principal, action, resource) unless { context.person.groups.contains("support") || context.person.email == "vera@example.com" };"#;
    fs::write(company.node.path("policy.cedar"), policy).unwrap();
    company
        .node
        .arguments
        .extend(["--policy".into(), "policy.cedar".into()]);
    company.node.restart();
    let alice = company.sign_in("u-alice").await;
    let refused = "refused policy support";
    for (caller, expected) in [
        (company.mcp(&alice), "allowed"),
        (company.mcp_of("u-bob").await, refused),
        (company.mcp_of("u-vera").await, "allowed"),
        (company.node.mcp(&agent), refused),
    ] {
        assert_eq!(caller.outcome("echo", &json!({})).await, expected);
    }
    let grant = company.signed(json!({"header": {"typ": "oauth-id-jag+jwt"}, "claims": {"sub": "u-vera", "email": "vera@example.com", "aud": company.node.url, "client_id": "app"}})).await;
    let without_groups = company
        .post(
            "token",
            &[
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", &grant),
                ("client_id", "app"),
            ],
        )
        .await;
    assert_eq!(
        company
            .mcp(&without_groups)
            .outcome("echo", &json!({}))
            .await,
        refused,
        "groups that are unknown are not none"
    );
    let explain = format!(
        "policy explain --agent {} --tool mock/echo --person alice@example.com",
        agent.did
    );
    assert_eq!(company.node.json(&explain)["outcome"]["status"], "allowed");
    company.control("accounts", json!({"u-alice": {"email": "alice@example.com", "email_verified": true, "groups": []}})).await;
    assert_eq!(
        company
            .mcp(&company.refresh(&alice).await)
            .outcome("echo", &json!({}))
            .await,
        refused
    );
}

#[tokio::test]
async fn an_operator_stops_one_person_at_once_and_for_good() {
    let (mut company, _) = Company::with_desk("");
    let alice = company.sign_in("u-alice").await;
    let bob = company.mcp_of("u-bob").await;
    assert_has(
        company.node.error("people stop alcie@example.com"),
        "nobody with this",
    );
    let mcp = company.mcp(&alice);
    let stop = async {
        until("the call runs", async || {
            !company.node.seen("tools/call").is_empty()
        })
        .await;
        company.node.json("people stop Alice@example.com");
    };
    let (result, ()) = tokio::join!(mcp.call("hang", json!({})), stop);
    assert_has(text_of(&result), "has stopped this person");
    company.node.restart();
    assert_eq!(
        [
            mcp.outcome("echo", &json!({})).await,
            bob.outcome("echo", &json!({})).await
        ],
        ["refused halt person_stopped", "allowed"]
    );
    assert_has(
        company.refresh(&alice).await.refusal(),
        "has stopped this person",
    );
    assert_has(
        company.authorize("u-alice", &[]).await.text,
        "has stopped this person",
    );
    assert_eq!(
        company.node.json("people list alice")["people"][0]["stopped"],
        true
    );

    company.node.json("people resume alice@example.com");
    assert_has(company.refresh(&alice).await.refusal(), "has ended");
    company.node.json("people stop u-alice");

    company.node.json("db backup --out backup");
    company.node.terminate();
    fs::remove_dir_all(company.node.path("data")).unwrap();
    company.node.json("db restore --from backup");
    assert!(!company.node.holds_on_disk("bob@example.com"));
    company.node.start();
    assert_has(
        company
            .node
            .error("db erase --person bob@example.com --yes"),
        "name them by their subject",
    );
    assert_eq!(company.authorize("u-alice", &[]).await.status, 403);
    company.node.json("people resume subject:u-alice");
    let own_log = Agent {
        did: company.node.did().into(),
        token: String::new(),
    };
    company.node.verified(&own_log);
    assert!(
        company
            .node
            .admin_log(None)
            .iter()
            .any(|action| action["person_resumed"].is_object())
    );
}

#[tokio::test]
async fn evidence_names_a_person_only_for_those_who_may_see_it_and_until_it_is_erased() {
    let (company, agent) = Company::with_desk("");
    let node = &company.node;
    let [alice, bob] = [
        company.sign_in("u-alice").await,
        company.sign_in("u-bob").await,
    ];
    for tokens in [&alice, &bob, &alice] {
        company.status(tokens).await;
    }
    let records = json!({"agent_did": agent.did});
    assert!(
        node.rpc_as(
            Some(&agent.token),
            "tenzro_getToolCallRecords",
            records.clone()
        )
        .await["result"]["emails"]
            .is_null()
    );
    assert_eq!(
        node.rpc_as(
            Some(bob.text("access_token")),
            "tenzro_getToolCallRecords",
            records
        )
        .await["error"]["code"],
        -32001
    );
    let log = String::from_utf8(
        node.run(&format!(
            "agent audit log {} --person alice@example.com",
            agent.did
        ))
        .stdout,
    )
    .unwrap();
    assert_eq!(
        (
            log.lines().count(),
            log.matches(", for alice@example.com").count()
        ),
        (3, 3),
        "{log}"
    );

    let read = |name: &str| fs::read_to_string(node.path(name)).unwrap();
    node.verified(&agent);
    assert!(
        !["u-alice", "u-bob", &company.issuer, "\"app\""]
            .iter()
            .any(|name| read("pack.json").contains(name))
    );
    node.json(&format!(
        "agent audit evidence export --agent {} --person alice@example.com --out pack.json",
        agent.did
    ));
    assert_eq!(node.verify(&node.path("pack.json"), &[]).0, 0);
    assert!(
        !read("pack.json").contains("u-bob") && !read("pack.json").contains("arguments_digest")
    );
    for name in ["report.html", "report.csv"] {
        node.json(&format!(
            "agent audit evidence report --file pack.json --person u-alice --out {name} {}",
            node.anchor_flags()
        ));
    }
    assert_has(read("report.html"), "Calls for u-alice");
    assert_has(
        read("report.html"),
        r#"People whom this pack hides</td><td class="number">1<"#,
    );
    assert_eq!(read("report.csv").matches("tool_call").count(), 2);

    assert!(node.holds_on_disk("u-alice"));
    let under_way = company.mcp(&alice);
    let erase = async {
        until("the call runs", async || node.seen("tools/call").len() == 4).await;
        assert_eq!(
            node.json("db erase --person alice@example.com --yes")["entries"],
            3
        );
    };
    assert_has(
        text_of(&tokio::join!(under_way.call("hang", json!({})), erase).0),
        "was cancelled",
    );
    assert!(!node.holds_on_disk("u-alice") && !node.holds_on_disk("alice@"));
    assert_eq!(
        [company.status(&alice).await, company.status(&bob).await],
        [401, 200]
    );
    assert_eq!(node.verified(&agent)["tool_calls"], 5);
}

#[tokio::test]
async fn two_people_share_no_process_task_or_held_call() {
    let company = Company::start("");
    let node = &company.node;
    let agent = node.agent("desk", "* --users *@example.com --needs-approval echo");
    let [alice, bob] = [
        company.mcp_of("u-alice").await,
        company.mcp_of("u-bob").await,
    ];
    let none = json!({});
    for caller in [&alice, &bob, &alice] {
        caller.call("environment", none.clone()).await;
    }
    assert_eq!(node.seen("initialize").len(), 2);

    let task = alice
        .result("tools/call", json!({"name": "hang", "task": {}}))
        .await["task"]["taskId"]
        .take();
    for (caller, is_theirs) in [(&bob, false), (&node.mcp(&agent), false), (&alice, true)] {
        assert_eq!(
            caller
                .try_send("tasks/cancel", json!({"taskId": task}))
                .await
                .unwrap()
                .1["error"]
                .is_null(),
            is_theirs
        );
    }

    let reference = alice.held("echo", &none).await;
    assert_has(
        String::from_utf8(node.run(&format!("approval show {reference}")).stdout).unwrap(),
        "u-alice (alice@example.com",
    );
    node.json(&format!("approval grant {reference} --yes"));
    assert_ne!(bob.held("echo", &none).await, reference);
    assert_eq!(
        bob.outcome_with("echo", &none, &reference).await,
        "refused approval unknown"
    );
    assert_eq!(alice.outcome("echo", &none).await, "allowed");
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test]
async fn each_person_connects_their_own_account_by_a_link_that_works_only_for_them() {
    let (_server, port) = Process::start(Command::new(python()).arg(peer("oauth_server.py")));
    let (mut company, agent) = Company::with_desk("");
    company.node.serve(
        json!({"guarded": {"url": format!("http://127.0.0.1:{port}/mcp"), "login": "user"}}),
    );
    company.node.restart();
    let [alice, bob] = [
        company.mcp_of("u-alice").await,
        company.mcp_of("u-bob").await,
    ];
    let say =
        async |caller: &Mcp, tool: &str| text_of(&caller.call(tool, json!({})).await).to_owned();
    let link_in = |text: String| text.rsplit(' ').next().unwrap().to_owned();
    assert_eq!(
        alice.tool_names().await,
        ["tenzro_connect", "verify_evidence"]
    );
    let link = link_in(say(&alice, "tenzro_connect").await);
    assert_has(
        Surfer::default().open_as(&link, "u-bob").await.text,
        "made for another person",
    );

    let mut browser = Surfer::default();
    browser.stops_before = Some("/authorize?");
    let at_server = browser.open_as(&link, "u-alice").await;
    assert_has(
        Surfer::default().open(at_server.url.as_str()).await.text,
        "another browser",
    );
    let mut changes = alice.listen(&alice.session(json!({})).await).await;
    assert_has(
        browser.open(at_server.url.as_str()).await.text,
        "Your account is connected",
    );
    assert_eq!(
        changes.next().await["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(
        alice.tool_names().await,
        ["expire", "account", "verify_evidence"]
    );
    let hers = say(&alice, "account").await;

    assert_has(
        say(&company.node.mcp(&agent), "account").await,
        "serves only people",
    );
    Surfer::default()
        .open_as(&link_in(say(&bob, "account").await), "u-bob")
        .await;
    let his = say(&bob, "account").await;
    assert!(his != hers && !his.contains(' '), "{his}");
    say(&alice, "expire").await;
    company.node.restart();
    assert_eq!(
        [say(&alice, "account").await, say(&bob, "account").await],
        [hers.clone(), his]
    );
    assert!(!company.node.holds_on_disk(&hers) && !company.node.holds_on_disk("refresh-"));
    let health: Value = company.node.health().await.1;
    assert_eq!(health["upstreams"]["guarded"]["status"], "personal");

    alice.call("expire", json!({"everything": true})).await;
    assert_has(say(&alice, "account").await, "/oauth/connect?link=");
    assert_eq!(alice.tool_names().await[0], "tenzro_connect");
}

#[tokio::test]
async fn a_long_call_goes_on_past_its_token_only_while_the_provider_vouches() {
    let (mut company, agent) = Company::with_desk("");
    let [alice, bob] = [
        company.mcp_of("u-alice").await,
        company.mcp_of("u-bob").await,
    ];
    company.control("accounts", json!({"u-bob": null})).await;
    company.node.seconds_ahead = 588;
    company.node.restart();
    let task = async |caller: &Mcp| {
        caller
            .result("tools/call", json!({"name": "hang", "task": {}}))
            .await
    };
    task(&alice).await;
    task(&bob).await;
    let ended = eventually("a call ends", async || {
        company.node.entries(&agent).await.pop()
    })
    .await;
    assert_eq!(
        [&ended["person"]["subject"], &ended["completion"]],
        ["u-bob", "cancelled"]
    );
    assert_eq!(company.node.entries(&agent).await.len(), 1);
}
