//! Three members behind a real balancer, with a real S3 server.

use std::{collections::HashSet, fs, process::Command};

use serde_json::{Value, json};

use crate::{clients::run_client, harness::*};

/// Official clients that keep calling through the balancer.
struct Load {
    clients: Vec<std::process::Child>,
    directory: tempfile::TempDir,
}

impl Load {
    fn start(pool: &Pool, agents: &[Agent]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let start = |(number, agent): (usize, &Agent)| {
            let name = number.to_string();
            let mode = ["legacy", "auto"][number % 2];
            let output = fs::File::create(directory.path().join(&name)).unwrap();
            Command::new("node")
                .args([
                    &peer("steady_client.js"),
                    &pool.client.mcp(agent).url,
                    &agent.token,
                    mode,
                    &name,
                ])
                .current_dir(&directory)
                .stdout(output)
                .spawn()
                .unwrap()
        };
        Self {
            clients: agents.iter().enumerate().map(start).collect(),
            directory,
        }
    }

    fn calls_of(&self, client: usize) -> Vec<Value> {
        let text = fs::read_to_string(self.directory.path().join(client.to_string())).unwrap();
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    fn calls(&self) -> Vec<Value> {
        (0..self.clients.len())
            .flat_map(|client| self.calls_of(client))
            .collect()
    }

    fn failures(&self) -> Vec<Value> {
        self.calls()
            .into_iter()
            .filter(|call| call["hash"].is_null())
            .collect()
    }

    async fn until_each_is_answered_again(&self) {
        let answered = |client| {
            self.calls_of(client)
                .iter()
                .filter(|call| call["hash"].is_string())
                .count()
        };
        let before: Vec<usize> = (0..self.clients.len()).map(answered).collect();
        until("each client is answered", async || {
            before
                .iter()
                .enumerate()
                .all(|(client, before)| answered(client) >= before + 3)
        })
        .await;
    }

    fn stop(&mut self) {
        fs::write(self.directory.path().join("stop"), "").unwrap();
        self.clients
            .iter_mut()
            .for_each(|client| drop(client.wait()));
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.clients
            .iter_mut()
            .for_each(|client| drop((client.kill(), client.wait())));
    }
}

async fn home_of(pool: &Pool, agent: &Agent) -> usize {
    let call = json!({"name": "echo", "arguments": {}, "_meta": {"tenzro/receipt": true}});
    pool.place_of(
        &pool.client.mcp(agent).result("tools/call", call).await["_meta"]["tenzro/receipt"]["node"],
    )
}

fn export_all(pool: &Pool) -> (Value, String) {
    let root = pool.client.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    pool.client.json(&format!(
        "agent audit evidence export --root {root} --out pack.json"
    ));
    let path = pool.client.path("pack.json");
    (
        pool.client.verify(&path, &[]).1,
        fs::read_to_string(path).unwrap(),
    )
}

#[tokio::test]
async fn a_pool_outlives_restarts_a_kill_a_lost_disk_and_a_member_and_one_pack_has_every_answered_call()
 {
    let mut pool = Pool::start(async |_, _| {}).await;
    let agents = ["a", "b", "c", "d"].map(|name| pool.client.agent(name, "*"));
    assert_has(
        pool.client.json(&format!("agent show {}", agents[0].did)),
        r#""nodes":["pool:main"]"#,
    );
    let mut load = Load::start(&pool, &agents);
    load.until_each_is_answered_again().await;

    for place in 0..3 {
        assert!(pool.members[place].terminate().success());
        pool.members[place].start();
        pool.until_whole().await;
    }
    assert_eq!(
        load.failures(),
        [Value::Null; 0],
        "a rolling restart fails no call"
    );

    let killed = home_of(&pool, &agents[0]).await;
    pool.members[killed].kill();
    load.until_each_is_answered_again().await;
    let failed = load.failures();
    assert!(
        failed.len() <= 2 * agents.len(),
        "a client loses its call in flight, and one more while the member's sockets close: {failed:?}"
    );
    pool.members[killed].start();
    pool.until_whole().await;
    load.stop();
    assert_eq!(load.failures(), failed);

    let lost = home_of(&pool, &agents[0]).await;
    assert_eq!(export_all(&pool).0["verdict"], "verified");
    let did = pool.members[lost].did().to_owned();
    pool.members[lost].kill();
    fs::remove_dir_all(pool.members[lost].path("data")).unwrap();
    assert_has(
        pool.members[lost].error(&pool.store.restore()),
        "name one with --node",
    );
    pool.members[lost].json(&format!("{} --node {did}", pool.store.restore()));
    pool.members[lost].start();
    pool.until_whole().await;

    let gone = home_of(&pool, &agents[1]).await;
    let closing = format!("pool close-out {} --yes", pool.members[gone].did());
    assert_has(pool.client.error(&closing), "is running; stop it first");
    let last = pool
        .client
        .mcp(&agents[1])
        .call("echo", json!({"id": "last"}))
        .await;
    let mut seen = pool.calls_seen();
    let mut gone = pool.members.remove(gone);
    gone.terminate();
    assert_eq!(export_all(&pool).0["verdict"], "incomplete");
    pool.client.json(&closing);
    assert_has(
        gone.refusal(),
        "the replica is ahead of this data directory",
    );

    let (report, pack) = export_all(&pool);
    assert_eq!(report["verdict"], "verified", "{report}");
    assert_eq!(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| !["session_break", "interrupted_call"]
                .contains(&finding["kind"].as_str().unwrap()))
            .count(),
        0,
        "{report}"
    );
    let calls = load.calls();
    let mut answered = calls
        .iter()
        .map(|call| &call["hash"])
        .chain([&entry_of(&last)["hash"]])
        .filter_map(Value::as_str);
    assert!(answered.all(|hash| pack.contains(hash)));
    seen.retain(|line| line.contains(r#""arguments":{"id""#));
    let ids: HashSet<String> = seen
        .iter()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["params"]["arguments"].to_string())
        .collect();
    assert_eq!(
        (ids.len(), ids.len() + agents.len() >= calls.len()),
        (seen.len(), true),
        "no call ran twice"
    );
    pool.members.iter().for_each(|member| {
        drop(pool.client.json(&format!(
            "db check --data-dir {} --rpc {}",
            member.path("data").display(),
            member.url
        )))
    });
}

#[tokio::test]
async fn approvals_rates_stops_keys_holds_and_erasures_hold_for_the_whole_pool() {
    let mut pool = Pool::start(async |_, _| {}).await;
    let careful = pool.client.agent("careful", "* --needs-approval pay");
    let limited = pool
        .client
        .applied("limited", "allow = ['*']\ncalls_per_hour = 4");
    let arguments = json!({"to": "Ada"});
    let none = json!({});

    let reference = pool.mcp_on(0, &careful).held("pay", &arguments).await;
    for place in 0..3 {
        assert_eq!(pool.json_on(place, "approval list")[0]["hash"], reference);
    }
    // The agent moves on while the member that holds its call restarts.
    let holder = home_of(&pool, &careful).await;
    pool.members[holder].terminate();
    pool.members[holder].start();
    pool.until_whole().await;
    assert_eq!(
        pool.mcp_on(1, &careful).outcome("pay", &arguments).await,
        "refused approval pending"
    );
    pool.json_on(
        (holder + 1) % 3,
        &format!("approval grant {reference} --yes"),
    );
    let made = (0..3).map(async |place| {
        pool.mcp_on(place, &careful)
            .outcome_with("pay", &arguments, &reference)
            .await
    });
    let mut outcomes = futures::future::join_all(made).await;
    outcomes.sort();
    assert_eq!(
        outcomes,
        ["allowed", "refused approval used", "refused approval used"]
    );
    assert_eq!(
        pool.calls_seen()
            .iter()
            .filter(|line| line.contains("Ada"))
            .count(),
        1
    );

    let api = pool.client.api();
    let link = pool.client.json("access console-link").to_string();
    let link = link
        .split("link=")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    let visitor = Api {
        url: pool.members[0].url.clone(),
        key: String::new(),
    };
    let session = visitor
        .post("/console/api/session", json!({"link": link}))
        .await
        .1["token"]
        .as_str()
        .unwrap()
        .to_owned();
    let (package, bytes) = api.package(json!({})).await;
    for member in &pool.members {
        let console = Api {
            url: member.url.clone(),
            key: session.clone(),
        };
        assert_has(console.get("/console/api/timeline").await, &reference);
        let api = Api {
            url: member.url.clone(),
            key: api.key.clone(),
        };
        assert_eq!(api.download(&package).await, (200, bytes.clone()));
        assert_eq!(
            api.get("/v1/forensics/packages").await["packages"][0]["package_id"],
            package["package_id"]
        );
        assert_eq!(
            api.get("/v1/forensics/verify").await["sequences_elsewhere"],
            0
        );
    }

    pool.json_on(0, &format!("db hold {} --reason dispute", careful.did));
    let erasing = format!("db erase --agent {} --yes", careful.did);
    assert_has(
        pool.client
            .error(&format!("{erasing} --rpc {}", pool.members[1].url)),
        "is under a legal hold",
    );
    pool.json_on(2, &format!("db release {}", careful.did));
    assert!(pool.json_on((holder + 1) % 3, &erasing)["entries"].as_u64() >= Some(5));
    assert_eq!(pool.client.json(&erasing)["entries"], 0);

    let counter = home_of(&pool, &limited).await;
    let other = (counter + 1) % 3;
    assert_eq!(
        pool.mcp_on(other, &limited).outcome("echo", &none).await,
        "allowed"
    );
    pool.members[counter].kill();
    until("the member is missed", async || {
        pool.members[other].health().await.1["pool"]
            .to_string()
            .contains("absent")
    })
    .await;
    for outcome in ["allowed", "allowed", "refused terms calls_per_hour"] {
        assert_eq!(
            pool.mcp_on(other, &limited).outcome("echo", &none).await,
            outcome
        );
    }
    assert_has(
        pool.client
            .error(&format!("{erasing} --rpc {}", pool.members[other].url)),
        "does not answer, and this needs all of them",
    );

    // The member that is down learns of these from the store alone.
    pool.json_on(other, &format!("agent stop {}", careful.did));
    pool.json_on(other, &format!("agent revoke-tokens {}", limited.did));
    assert_eq!(
        pool.mcp_on((other + 1) % 3, &limited)
            .status_of("echo", none.clone())
            .await,
        401
    );
    pool.members.iter_mut().for_each(Node::kill);
    pool.members[counter].start();
    pool.members[counter].until_recording().await;
    assert_eq!(
        pool.mcp_on(counter, &careful).outcome("echo", &none).await,
        "refused halt stopped"
    );
    assert_eq!(
        pool.mcp_on(counter, &limited).status_of("echo", none).await,
        401
    );
}

#[tokio::test]
async fn sign_ins_sessions_round_trips_and_tasks_work_through_the_balancer() {
    let scene = Node::new();
    let (_agent, port) = Process::start(
        Command::new(python())
            .arg(peer("faulty_agent.py"))
            .arg(scene.path("seen"))
            .current_dir(scene.path("")),
    );
    let mut provider = None;
    let pool = Pool::start(async |url, members| {
  let started = Provider::start(&scene, &[format!("{url}/oauth/callback")]);
  for member in members {
   let servers = json!({"mcpServers": {"all": everything_server()}, "a2aAgents": {"mock": {"url": format!("http://127.0.0.1:{port}")}}});
   fs::write(member.path("mcp.json"), servers.to_string()).unwrap();
   started.configure(member, "");
  }
  provider = Some(started);
 }).await;
    let agent = pool.client.agent("desk", "* --users *@example.com");
    let mcp = pool.client.mcp(&agent);

    let calls = json!([{"name": "trigger-elicitation-request", "arguments": {}}]);
    for (program, script) in [
        ("node", "attentive_client.js"),
        (&python(), "attentive_client.py"),
    ] {
        for mode in ["legacy", "auto"] {
            assert_has(
                &run_client(program, script, mode, &mcp, &calls)["results"][0]["heard"],
                "elicitation/create",
            );
        }
    }
    let research = json!([{"name": "simulate-research-query", "arguments": {"topic": "python"}}]);
    assert_has(
        run_client("node", "attentive_client.js", "tasks", &mcp, &research),
        "Research Report",
    );

    let task = json!({"id": "t", "contextId": "c", "status": {"state": "TASK_STATE_COMPLETED"}});
    fs::write(scene.path("seen.task"), task.to_string()).unwrap();
    let message = json!({"message": {"messageId": "m", "parts": []}, "metadata": {"script": [{"task": task}]}});
    assert_eq!(
        pool.client
            .a2a(&agent, "mock")
            .ask("SendMessage", message)
            .await["result"]["task"]["id"],
        "t"
    );
    for member in &pool.members {
        assert_eq!(
            member
                .a2a(&agent, "mock")
                .ask("GetTask", json!({"id": "t"}))
                .await["result"]["id"],
            "t"
        );
    }
    assert_eq!(pool.client.verified(&agent)["findings"], json!([]));

    let members = &pool.members;
    let mut front = Node::new();
    front.url.clone_from(&pool.client.url);
    let company = provider.unwrap().at(front);
    let first = company.sign_in("u-alice").await;
    let second = company.refresh(&first).await;
    let person = Agent {
        token: second.text("access_token").into(),
        ..agent
    };
    for member in members {
        assert_eq!(
            member
                .mcp(&person)
                .outcome("echo", &json!({"message": "hi"}))
                .await,
            "allowed"
        );
    }
    assert_has(company.refresh(&first).await.refusal(), "used before");
    for member in members {
        assert_eq!(member.mcp(&person).status_of("echo", json!({})).await, 401);
    }
}
