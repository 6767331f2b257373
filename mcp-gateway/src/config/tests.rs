use serde_json::{Value, json};

use super::*;

/// The node has `KEY` and `HOME`, and every file but one says where it is.
struct Machine;

impl Surroundings for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        [("KEY", "s3cret"), ("HOME", "/home/me")]
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value.to_string())
    }

    fn file(&self, path: &Path) -> Option<String> {
        let env = "# keys\r\nexport A=pa$$word # old\r\nB = \"two\\nlines\"\r\nC='# kept'\r\nD=from the file\r\n";
        Some(if path == "/project/.env" {
            env.into()
        } else {
            format!("{}\n", path.display())
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Config, ConfigError> {
    parse_at("/project/mcp.json", text)
}

fn parse_at(path: &str, text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, path.as_ref(), &Machine)
}

/// The program of this entry. It is the same once the entry is wrapped.
fn program(path: &str, entry: Value) -> Command {
    let only = |config: Config| config.commands().next().unwrap().1.clone();
    let text = json!({"mcpServers": {"a": entry}}).to_string();
    let command = only(parse_at(path, &text).unwrap());
    let moved = ClientFile::parse(text, path.as_ref()).unwrap().servers[0]
        .moved(&Machine)
        .unwrap();
    let wrapped = only(
        parse_at(
            "/data/wrapped/1.json",
            &json!({"mcpServers": {"a": moved}}).to_string(),
        )
        .unwrap(),
    );
    assert_eq!((&wrapped.args, &wrapped.env), (&command.args, &command.env));
    command
}

fn argument(path: &str, written: &str) -> String {
    program(
        path,
        json!({"command": "x", "args": [written], "env": {"OWN": "mine", "KEY": "${KEY}"}}),
    )
    .args
    .remove(0)
}

fn names(path: &str, text: &str) -> Vec<String> {
    parse_at(path, text)
        .unwrap()
        .names()
        .map(String::from)
        .collect()
}

fn error(text: &str) -> String {
    parse(text).err().unwrap().to_string()
}

#[test]
fn a_file_as_an_editor_keeps_it_is_read() {
    let text = "{\r\n // mine\r\n \"inputs\": [], \"servers\": {\"a\": {\"type\": \"stdio\", \"command\": \"x\",
        \"args\": [\"--key=${env:KEY}\", 8080, \"${NO:-none}\"], \"env\": {\"K\": \"${KEY}\"}, \"autoApprove\": [],},
        \"off\": {\"disabled\": true}}}";
    let config = parse(text).unwrap();
    let [
        (
            _,
            Server {
                transport: Transport::Stdio(program),
                ..
            },
        ),
    ] = config.servers().collect::<Vec<_>>()[..]
    else {
        panic!("one program")
    };
    assert_eq!(program.args, ["--key=s3cret", "8080", "none"]);
    assert_eq!(program.env, [("K".into(), "s3cret".into())]);
}

#[test]
fn names_are_prefixed_only_among_several_upstreams() {
    let one = parse(r#"{"mcpServers": {"a": {"command": "x"}}}"#).unwrap();
    assert_eq!(one.route("a__read"), Some(("a", "a__read")));
    let two =
        parse(r#"{"mcpServers": {"a": {"command": "x"}, "b": {"url": "http://localhost/"}}}"#)
            .unwrap();
    assert_eq!(two.route("b__read__all"), Some(("b", "read__all")));
    assert_eq!(two.route("read"), None);
}

#[test]
fn upstreams_whose_prefixed_names_could_coincide_are_refused_by_name() {
    for other in ["a__b", "a_"] {
        let text =
            format!(r#"{{"servers": {{"a": {{"command": "x"}}, "{other}": {{"command": "x"}}}}}}"#);
        assert_eq!(
            parse(&text).err(),
            Some(ConfigError::Clash("a".into(), other.into()))
        );
    }
}

#[test]
fn each_mistake_is_named() {
    for (text, expected) in [
        (r#"{"mcpservers": {}}"#, "mcpServers"),
        (
            r#"{"servers": {"a": {"command": "x"}, "a": {"command": "y"}}}"#,
            "twice",
        ),
        (
            r#"{"servers": {"a/b": {"command": "x"}, "a b": {"command": "x"}}}"#,
            "rename",
        ),
        (r#"{"servers": {"a": {"comand": "x"}}}"#, "misspelt"),
        (
            r#"{"servers": {"a": {"command": "x", "excludedTools": []}}}"#,
            "misspelt",
        ),
        (
            r#"{"servers": {"a": {"command": "x", "disabledTools": "rm"}}}"#,
            "list of names",
        ),
        (
            r#"{"servers": {"a": {"command": "${input:x}"}}}"#,
            "only its editor",
        ),
        (r#"{"servers": {"tenzro": {"command": "x"}}}"#, "rename"),
        (r#"{"servers": {"a": {}}}"#, "\"command\""),
        (
            r#"{"servers": {"a": {"command": "x", "sandbox": {"netwrk": false}}}}"#,
            "write its \"sandbox\" as",
        ),
        (
            r#"{"servers": {"a": {"command": "x", "sandbox": "false"}}}"#,
            "write its \"sandbox\" as",
        ),
        (
            r#"{"servers": {"a": {"command": "x", "sandbx": {}}}}"#,
            "misspelt",
        ),
        (
            r#"{"servers": {"a": {"url": "http://localhost", "sandbox": {}}}}"#,
            "only a server that it starts",
        ),
        (
            r#"{"servers": {"a": {"command": "x", "maxProcesses": 0}}}"#,
            "from 1 to",
        ),
        (
            r#"{"servers": {"a": {"command": "x", "endIdleAfter": "10"}}}"#,
            "a time of",
        ),
        (
            r#"{"servers": {"a": {"url": "ftp://localhost"}}}"#,
            "http or https",
        ),
        (
            r#"{"servers": {"a": {"command": "${MISSING}"}}}"#,
            "${MISSING} is not set",
        ),
    ] {
        assert!(error(text).contains(expected), "{text}: {}", error(text));
    }
}

#[test]
fn no_error_quotes_a_value() {
    for entry in [
        r#""command": "x", "env": "KEY=s3cret""#,
        r#""url": "s3cret""#,
        r#""url": "http://localhost", "headers": {"A": "s3cret\n"}"#,
    ] {
        assert!(!error(&format!(r#"{{"servers": {{"a": {{{entry}}}}}}}"#)).contains("s3cret"));
    }
}

#[test]
fn what_people_add_to_an_entry_is_no_mistake() {
    let entry = json!({"command": "x", "comment": "mine", "description": "", "tools": ["*"], "env": {"TEMPERATURE": 0.2, "GONE": null}});
    assert_eq!(
        program("/project/mcp.json", entry).env,
        [("TEMPERATURE".into(), "0.2".into())]
    );
    let text = r#"{"server": 1, "servers": {"//": "a", "//": "b", "io.example/search": {"url": "http://localhost", "comment": ""}}}"#;
    assert_eq!(names("/project/mcp.json", text), ["io-example-search"]);
}

#[test]
fn a_variable_means_what_it_means_to_the_files_client() {
    for (path, written, meant) in [
        (
            "/project/.vscode/mcp.json",
            "${workspaceFolder}${/}${workspaceFolderBasename}",
            "/project/project",
        ),
        (
            "/project/.cursor/mcp.json",
            "${userHome} ${env:KEY} ${UNSET}",
            "/home/me s3cret ${UNSET}",
        ),
        (
            "/project/.gemini/settings.json",
            "$KEY ${KEY} pa$word $5",
            "s3cret s3cret pa$word $5",
        ),
        (
            "/project/.mcp.json",
            "$KEY ${KEY} ${CLAUDE_PROJECT_DIR:-.}",
            "$KEY s3cret /project",
        ),
        (
            "/project/.mcp.json",
            "Authorization:${OWN}",
            "Authorization:${OWN}",
        ),
        (
            "/x/claude_desktop_config.json",
            "echo ${1%.txt} $KEY",
            "echo ${1%.txt} $KEY",
        ),
        (
            "/x/windsurf/mcp_config.json",
            "${file:~/key} ${file:key}",
            "/home/me/key /x/windsurf/key",
        ),
    ] {
        assert_eq!(argument(path, written), meant, "{path}");
    }
}

#[test]
fn an_env_file_gives_way_to_the_entrys_own_env() {
    for file in [".env", "${workspaceFolder}/.env"] {
        let entry = json!({"command": "x", "envFile": file, "env": {"D": "own"}});
        let env: BTreeMap<_, _> = program("/project/.vscode/mcp.json", entry)
            .env
            .into_iter()
            .collect();
        assert_eq!(
            json!(env),
            json!({"A": "pa$$word", "B": "two\nlines", "C": "# kept", "D": "own"})
        );
    }
}

#[test]
fn a_projects_programs_start_in_the_project() {
    for file in [
        ".mcp.json",
        ".vscode/mcp.json",
        ".amazonq/mcp.json",
        ".kiro/settings/mcp.json",
    ] {
        let start = |entry| program(&format!("/project/{file}"), entry).cwd.unwrap();
        assert_eq!(start(json!({"command": "./serve"})), Path::new("/project"));
        assert_eq!(
            start(json!({"command": "./serve", "cwd": "tools"})),
            Path::new("/project/tools")
        );
    }
    assert_eq!(
        program("/etc/tenzro/mcp.json", json!({"command": "x"})).cwd,
        None
    );
}

#[test]
fn what_a_file_switches_off_is_off() {
    let text = r#"{"mcp": {"excluded": ["b"], "allowed": ["a", "b", "c"]}, "tools": {"exclude": ["a__drop"]}, "mcpServers": {
        "a": {"command": "x", "includeTools": ["read(path)", "rm", "kill", "drop"], "excludeTools": ["rm"], "disabledTools": ["kill"]},
        "b": {"command": "x"}, "c": {"command": "x", "enabled": false}, "d": {"command": "x"}}}"#;
    let config = parse(text).unwrap();
    assert_eq!(
        config.left_out().keys().collect::<Vec<_>>(),
        ["b", "c", "d"]
    );
    let on =
        ["read", "rm", "kill", "drop", "other"].map(|tool| config.servers["a"].tools.is_on(tool));
    assert_eq!(on, [true, false, false, false, false]);
}

#[test]
fn servers_are_found_where_each_client_keeps_them() {
    for list in [
        r#""mcp": {"servers": {"a": {"command": "x"}}}"#,
        r#""mcp.servers": {"a": {"command": "x"}}"#,
    ] {
        assert_eq!(
            names(
                "/project/.vscode/settings.json",
                &format!(r#"{{"editor.tabSize": 2, {list}}}"#)
            ),
            ["a"]
        );
    }
    let text = r#"{"mcpServers": {"a": {"command": "x"}}, "projects": {"/p": {"mcpServers": {"a": {"command": "y"}}}}}"#;
    let config = parse_at("/home/me/.claude.json", text).unwrap();
    assert_eq!(config.left_out().keys().collect::<Vec<_>>(), ["a (in /p)"]);
}

const CODEX: &str = r#"model = "x"

# The first.
[mcp_servers.local]
command = "x"
args = ["${KEY}"]
env_vars = ["KEY", "UNSET"]
disabled_tools = ["rm"] # Too sharp.

[mcp_servers.local.env]
A = "$KEY"

[mcp_servers.remote]
url = "https://example.com/mcp"
bearer_token_env_var = "KEY"
http_headers = { X-Region = "eu" }
env_http_headers = { X-Key = "KEY", X-Unset = "UNSET" }

[profiles.fast]
model = "y"
"#;

#[test]
fn codexs_file_is_read_as_codex_reads_it() {
    let config = parse_at("/project/.codex/config.toml", CODEX).unwrap();
    let (_, local) = config.commands().next().unwrap();
    assert_eq!(
        json!([local.args, local.env]),
        json!([["${KEY}"], [["KEY", "s3cret"], ["A", "$KEY"]]])
    );
    assert!(!config.servers["local"].tools.is_on("rm"));
    let Transport::Http(remote) = &config.servers["remote"].transport else {
        panic!("a URL")
    };
    let headers: BTreeMap<_, _> = remote
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
        .collect();
    assert_eq!(
        json!(headers),
        json!({"authorization": "Bearer s3cret", "x-key": "s3cret", "x-region": "eu"})
    );
}

#[test]
fn codexs_file_keeps_its_comments_through_an_edit_and_back() {
    let read = |text: &str| ClientFile::parse(text.into(), "config.toml".as_ref()).unwrap();
    let before = read(CODEX);
    let wrapped = before
        .edited(|listed| Some(listed.bridged("tenzro".as_ref(), vec!["mcp".into()])))
        .unwrap();
    assert!(
        wrapped.contains("# The first.")
            && wrapped.contains("# Too sharp.")
            && !wrapped.contains("KEY"),
        "{wrapped}"
    );
    let original = |listed: &Listed| {
        Some(Replacement::Original(
            &before,
            before.servers.iter().find(|old| old.name == listed.name)?,
        ))
    };
    assert_eq!(read(&wrapped).edited(original).unwrap(), CODEX);
}
