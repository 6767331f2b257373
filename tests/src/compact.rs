//! `/mcp/compact`, over 500 tools: those of three official servers among made-up ones.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

const THINGS: &str = "invoice, customer, support ticket, calendar event, email message, chat channel, pull request, issue, wiki page, \
    spreadsheet, database table, storage bucket, virtual machine, DNS record, user account, API key, webhook, dashboard, alert rule, \
    deployment, container image, secret, purchase order, shipment, product, coupon, subscription, refund, contact, sales lead, \
    meeting recording, survey, job posting, expense report, timesheet, contract, project, milestone, label, backup, certificate, \
    firewall rule, playlist, photo album, recipe, flight booking";
const DEEDS: [(&str, &str); 10] = [
    ("create", "Creates a new {}."),
    ("get", "Returns the details of one {} by its id."),
    ("list", "Lists every {} in the workspace, a page at a time."),
    ("update", "Changes the fields of an existing {}."),
    ("delete", "Permanently deletes the {}."),
    ("search", "Searches for any {} that matches a text."),
    ("archive", "Archives the {} so that it no longer shows."),
    ("export", "Exports the {} to a file."),
    ("share", "Gives other people access to the {}."),
    ("copy", "Makes a copy of the {}."),
];
/// Model-labelled.
const QUERIES: [(&str, &str); 30] = [
    ("what does this text file say", "files__read_text_file"),
    ("save some text to a file on disk", "files__write_file"),
    ("make a new folder", "files__create_directory"),
    ("rename a file", "files__move_file"),
    (
        "how big is this file and when was it modified",
        "files__get_file_info",
    ),
    (
        "find files whose names match a pattern",
        "files__search_files",
    ),
    (
        "show the whole folder structure as a tree",
        "files__directory_tree",
    ),
    (
        "which directories am I allowed to use",
        "files__list_allowed_directories",
    ),
    ("show the commit history", "git__git_log"),
    ("switch to another branch", "git__git_checkout"),
    ("stage my changes", "git__git_add"),
    ("start a new git branch", "git__git_create_branch"),
    ("what is the state of my working tree", "git__git_status"),
    ("add two numbers", "all__get-sum"),
    ("print the environment variables", "all__get-env"),
    ("compress a file with gzip", "all__gzip-file-as-resource"),
    ("remove an invoice", "mock__delete_invoice"),
    ("show me all of our customers", "mock__list_customer"),
    ("open a new support ticket", "mock__create_support_ticket"),
    ("edit a wiki page", "mock__update_wiki_page"),
    ("find emails about the merger", "mock__search_email_message"),
    ("duplicate this spreadsheet", "mock__copy_spreadsheet"),
    (
        "let my colleague have access to the dashboard",
        "mock__share_dashboard",
    ),
    ("add an event to my calendar", "mock__create_calendar_event"),
    ("fetch the details of a shipment", "mock__get_shipment"),
    ("download my timesheet as a file", "mock__export_timesheet"),
    ("modify a DNS record", "mock__update_dns_record"),
    ("archiving old projects", "mock__archive_project"),
    ("get rid of a firewall rule", "mock__delete_firewall_rule"),
    ("spin up a VM", "mock__create_virtual_machine"),
];

async fn node() -> Node {
    let tools = THINGS.split(", ").flat_map(|thing| {
        DEEDS.map(|(verb, text)| {
            let name = format!("{verb}_{}", thing.to_lowercase().replace(' ', "_"));
            json!({"name": name, "description": text.replace("{}", thing), "inputSchema": {"type": "object"}})
        })
    });
    let git = json!({"command": peer(".venv/bin/mcp-server-git")});
    let node = Node::serving(json!({"mock": faulty_server("seen".as_ref()), "files": filesystem_server(".".as_ref()), "git": git, "all": everything_server()})).await;
    fs::write(
        node.path("seen.tools"),
        json!(tools.collect::<Vec<_>>()).to_string(),
    )
    .unwrap();
    node
}

async fn search(mcp: &Mcp, arguments: Value) -> (Vec<String>, u64) {
    let found = mcp.call("search", arguments).await["structuredContent"].take();
    let names = found["matches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().into());
    (names.collect(), found["total"].as_u64().unwrap())
}

#[tokio::test]
async fn a_plain_query_finds_the_right_one_of_500_tools() {
    let node = node().await;
    let mcp = node.mcp(&node.agent("a", "*")).at("compact");
    assert_eq!(mcp.tool_names().await, ["search", "call"]);
    until("all are listed", async || {
        search(&mcp, json!({"query": ""})).await.1 >= 500
    })
    .await;
    let mut places = Vec::new();
    for (query, wanted) in QUERIES {
        places.push((
            search(&mcp, json!({"query": query}))
                .await
                .0
                .iter()
                .position(|name| name == wanted),
            query,
        ));
    }
    let within = |count: usize| {
        places
            .iter()
            .filter(|(place, _)| place.is_some_and(|place| place < count))
            .count()
    };
    println!(
        "first: {}, among five: {}, of {}",
        within(1),
        within(5),
        places.len()
    );
    assert!(within(1) >= 22 && within(5) >= 27, "{places:?}");
}

#[tokio::test]
async fn search_and_call_reach_only_what_the_agent_may_call() {
    let node = node().await;
    let agent = node.agent("a", "get_invoice files/read_text_file");
    let mcp = node.mcp(&agent).at("compact");
    assert_eq!(
        search(&mcp, json!({"query": "delete an invoice"})).await,
        (vec!["mock__get_invoice".into()], 1)
    );
    assert_eq!(
        search(&mcp, json!({"query": "", "read_only": true}))
            .await
            .0,
        ["files__read_text_file", "verify_evidence"]
    );
    assert_eq!(
        text_of(
            &mcp.call(
                "call",
                json!({"name": "mock__get_invoice", "arguments": {"id": 7}})
            )
            .await
        ),
        r#"{"id": 7}"#
    );
    assert_eq!(
        mcp.outcome("call", &json!({"name": "mock__delete_invoice"}))
            .await,
        "refused terms allow"
    );
    assert_has(
        text_of(
            &mcp.call("call", json!({"name": "mock__get_invoice", "id": 7}))
                .await,
        ),
        "Nothing ran",
    );
    assert_eq!(
        node.anonymous()
            .at("compact")
            .status_of("search", json!({"query": ""}))
            .await,
        401
    );

    let entries = node.entries(&agent).await;
    assert_eq!(
        json!([
            entries.len(),
            entries[0]["surface"],
            entries[0]["tool"],
            entries[0]["arguments_digest"]
        ]),
        json!([
            2,
            "mcp_compact",
            "get_invoice",
            tenzro_primitives::Digest::of(br#"{"id":7}"#)
        ])
    );
}
