use super::*;

fn parse(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, &|name| (name == "KEY").then(|| "s3cret".into()))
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
        (r#"{"servers": {"a/b": {"command": "x"}}}"#, "rename"),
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
            r#"{"servers": {"a": {"type": "sse", "url": "http://localhost"}}}"#,
            "SSE",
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
