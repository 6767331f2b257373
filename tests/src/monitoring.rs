//! What an operator sees of a node, and how it is reached: metrics, logs, traces, TLS and `tenzro doctor`.

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use axum::{Json, Router, http::HeaderMap, routing::post};
use serde_json::{Value, json};

use crate::harness::*;

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

async fn metric(node: &Node, series: &str) -> f64 {
    let text = http()
        .get(format!("{}/metrics", node.url))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
        .unwrap_or_else(|| panic!("no {series} in {text}"))
}

#[tokio::test]
async fn the_metrics_follow_the_calls_and_the_log_output_is_json() {
    let node = Node::init("--epoch 1h").with("--log-format json").started();
    let agent = node.agent("a", "echo exit environment --needs-approval environment");
    for tool in ["echo", "echo", "hang", "environment"] {
        node.mcp(&agent).call(tool, json!({})).await;
    }
    for (series, value) in [
        ("tenzro_calls_total{outcome=\"allowed\"}", 2.0),
        ("tenzro_calls_total{outcome=\"held\"}", 1.0),
        ("tenzro_refusals_total{reason=\"terms\"}", 1.0),
        ("tenzro_upstream_up{upstream=\"mock\"}", 1.0),
        ("tenzro_recording", 1.0),
        ("tenzro_unrecorded_calls_total", 0.0),
        ("tenzro_height", node.height().await as f64),
    ] {
        assert_eq!(metric(&node, series).await, value, "{series}");
    }
    assert!(
        metric(&node, "tenzro_fsync_seconds_count").await >= 7.0
            && metric(&node, "tenzro_commit_lag_seconds").await > 0.0
    );
    node.export(&agent);
    assert_eq!(metric(&node, "tenzro_commit_lag_seconds").await, 0.0);

    node.mcp(&agent).call("exit", json!({})).await;
    until("the server's end is logged", async || {
        node.log().contains("the server has gone")
    })
    .await;
    let lines: Vec<Value> = node
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        lines
            .iter()
            .any(|line| line["level"] == "WARN" && line["upstream"] == "mock"),
        "{lines:?}"
    );
}

#[tokio::test]
async fn a_well_formed_trace_context_reaches_servers_over_stdio_and_http() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let seen = Arc::new(std::sync::Mutex::new(Vec::new()));
    let (_fixture, fixture) = fixture("new");
    let kept = seen.clone();
    let node = Node::new();
    node.serve(json!({"mock": faulty_server(&node.path("seen")), "web": {"url": format!("http://{}", listener.local_addr().unwrap())}}));
    let relay = async move |mut headers: HeaderMap, Json(body): Json<Value>| {
        if body["method"] == "tools/call" {
            kept.lock()
                .unwrap()
                .push(["traceparent", "tracestate"].map(|name| {
                    headers
                        .get(name)
                        .map(|value| value.to_str().unwrap().to_owned())
                }));
        }
        ["host", "content-length"]
            .iter()
            .for_each(|name| _ = headers.remove(*name));
        let reply = http()
            .post(fixture["url"].as_str().unwrap())
            .headers(headers)
            .json(&body)
            .send()
            .await
            .unwrap();
        (
            [("content-type", reply.headers()["content-type"].clone())],
            reply.bytes().await.unwrap(),
        )
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(relay))).into_future());
    let node = node.started();
    let mcp = node.mcp(&node.agent("a", "*"));
    for parent in [
        TRACE,
        "00-00000000000000000000000000000000-b7ad6b7169203331-01",
    ] {
        for name in ["mock__echo", "web__test_simple_text"] {
            let request = mcp.request(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}));
            request
                .header("traceparent", parent)
                .header("tracestate", "a=b")
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap();
        }
    }
    assert_eq!(
        json!(*seen.lock().unwrap()),
        json!([[TRACE, "a=b"], [null, null]])
    );
    let metas: Vec<Value> = node
        .seen("tools/call")
        .iter()
        .map(|line| {
            serde_json::from_str::<Value>(line).unwrap()["params"]["_meta"]["traceparent"].take()
        })
        .collect();
    assert_eq!(json!(metas), json!([TRACE, null]));
}

fn issue_certificate(node: &Node, authority: &str) {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    outside(
        &node.path("data"),
        &format!("{request} -keyout ca.key -out ../{authority} -subj /CN={authority}"),
    );
    let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    outside(
        &node.path("data"),
        &format!(
            "{request} -keyout tls.key -out tls.pem -subj /CN=node -CA ../{authority} -CAkey ca.key {extensions}"
        ),
    );
}

#[tokio::test]
async fn the_listener_speaks_tls_and_takes_up_a_renewed_certificate() {
    let mut node = Node::init("");
    issue_certificate(&node, "first.pem");
    node.configure("tls = {certificate = 'tls.pem', key = 'ca.key'}");
    assert_has(
        node.error("node --config data/node.toml"),
        "is not the key of",
    );
    node.configure("tls = {certificate = 'tls.pem', key = 'tls.key'}");
    node.start();
    let trusts = |authority: &str| {
        node.command(&[])
            .env("SSL_CERT_FILE", node.path(authority))
            .arg("account")
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(
        node.url.starts_with("https://")
            && trusts("first.pem")
            && !node.run("account").status.success()
    );
    assert!(
        http()
            .get(node.url.replace("https", "http"))
            .send()
            .await
            .is_err()
    );
    let pem = reqwest::Certificate::from_pem(&fs::read(node.path("first.pem")).unwrap()).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([pem])
        .build()
        .unwrap();
    let metadata: Value = client
        .get(format!(
            "{}/.well-known/oauth-authorization-server",
            node.url
        ))
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    assert_eq!(metadata["issuer"], node.url);
    issue_certificate(&node, "second.pem");
    until("the new certificate is served", async || {
        trusts("second.pem")
    })
    .await;
}

/// The exit code, and each problem as "NAME: DETAIL; REMEDY".
fn diagnosis(node: &Node) -> (i32, String) {
    let output = node.run("doctor --json");
    let checks = serde_json::from_slice::<Value>(&output.stdout).unwrap()["checks"].take();
    let problems = checks
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["status"] == "problem");
    (
        output.status.code().unwrap(),
        problems
            .map(|check| {
                format!(
                    "{}: {}; {}\n",
                    check["name"],
                    check["detail"],
                    check["remedy"].as_str().unwrap()
                )
            })
            .collect(),
    )
}

#[tokio::test]
async fn the_doctor_finds_nothing_in_a_sound_set_up_and_names_each_fault_with_its_remedy() {
    assert_has(diagnosis(&Node::new()).1, "tenzro init");
    let mut node = Node::init("");
    assert_eq!(diagnosis(&node), (0, String::new()));
    node.start();
    assert_eq!(diagnosis(&node), (0, String::new()));
    node.serve(json!({"gone": {"command": "no-such-program"}}));
    until("the doctor sees it", async || {
        diagnosis(&node).1.contains("gone is down")
    })
    .await;
    node.terminate();

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    node.configure(&format!(
        "listen = '{}'\npolicy = 'nowhere.cedar'\npublic_url = 'example.com'",
        taken.local_addr().unwrap()
    ));
    fs::set_permissions(
        node.path("data/keys/root.key"),
        PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    let (code, problems) = diagnosis(&node);
    assert_eq!((code, problems.lines().count()), (1, 5), "{problems}");
    for part in [
        "chmod 600",
        "no-such-program",
        "nowhere.cedar",
        "public_url is not",
        "cannot listen",
    ] {
        assert_has(&problems, part);
    }
    node.configure("lisen = 'x'");
    assert_has(diagnosis(&node).1, "unknown field `lisen`");
}

#[test]
fn a_misspelt_key_of_mcp_json_is_named_and_another_programs_key_is_not() {
    let node = Node::new();
    for (file, named) in [
        (
            json!({"mcpServers": {"a": {"command": "x", "arg": []}}}),
            r#""arg", which looks like a misspelt "args""#,
        ),
        (
            json!({"mcpServers": {"a": {"url": "http://localhost", "Headres": {}}}}),
            "Headres",
        ),
        (
            json!({"mcpServers": {"a": {"command": "x", "disable": true}}}),
            "disable",
        ),
        (json!({"mcpServers": {}, "a2aAgent": {}}), "a2aAgent"),
    ] {
        fs::write(node.path("mcp.json"), file.to_string()).unwrap();
        assert_has(
            node.error("node --dev --listen 127.0.0.1:0 --mcp-config mcp.json"),
            named,
        );
    }
    node.serve(json!({"a": {"command": "true", "autoApprove": [], "timeout": 5, "enabled": true, "name": "a", "id": 1, "tools": [], "auth": {}}}));
    assert_eq!(node.started().banner["upstreams"], json!(["a"]));
}

#[test]
fn bash_completes_a_subcommand() {
    let node = Node::new();
    fs::write(
        node.path("tenzro.bash"),
        node.run("completions bash").stdout,
    )
    .unwrap();
    let script = "source tenzro.bash; COMP_WORDS=(tenzro db ba); COMP_CWORD=2; _tenzro tenzro ba db; echo ${COMPREPLY[@]}";
    let output = std::process::Command::new("bash")
        .args(["-c", script])
        .current_dir(node.path(""))
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "backup\n");
}

#[tokio::test]
async fn an_agent_that_floods_the_approvals_hides_no_other_agents_call() {
    let node = Node::dev();
    let [greedy, modest] =
        ["greedy", "modest"].map(|name| node.mcp(&node.agent(name, "* --needs-approval echo")));
    let none = json!({});
    let distinct: Vec<_> = (0..640).map(|number| json!({"number": number})).collect();
    let outcomes = futures::StreamExt::buffered(
        futures::stream::iter(
            distinct
                .iter()
                .map(|arguments| greedy.outcome("echo", arguments)),
        ),
        32,
    );
    assert_has(
        futures::StreamExt::collect::<Vec<_>>(outcomes)
            .await
            .last()
            .unwrap(),
        "refused approval too_many",
    );
    let reference = modest.held("echo", &none).await;
    let listed = node.json("approval list");
    assert_eq!(
        json!([listed[200]["hash"], listed[201]]),
        json!([reference, null])
    );
}

#[test]
fn the_alerts_and_the_dashboard_name_only_metrics_that_the_guide_lists() {
    let read = |path: &str| {
        fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let guide = read("docs/guides/monitoring.md");
    for file in ["deploy/alerts.yml", "deploy/dashboard.json"].map(read) {
        let words = file.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
        for name in words.filter_map(|word| word.strip_prefix("tenzro_")) {
            assert_has(
                &guide,
                &format!(
                    "`{}",
                    name.trim_end_matches("_bucket").trim_end_matches("_count")
                ),
            );
        }
    }
}

#[tokio::test]
async fn the_metrics_show_a_servers_failure_and_a_rejected_edit() {
    let node = Node::dev();
    node.mcp(&node.agent("a", "*"))
        .call("exit", json!({}))
        .await;
    node.serve(json!("broken"));
    until("the edit is rejected", async || {
        metric(&node, "tenzro_edit_rejected{file=\"mcp_config\"}").await == 1.0
    })
    .await;
    for series in [
        "tenzro_upstream_failures_total",
        "tenzro_upstream_seconds_count",
    ] {
        assert_eq!(
            metric(&node, &format!("{series}{{upstream=\"mock\"}}")).await,
            1.0
        );
    }
}
