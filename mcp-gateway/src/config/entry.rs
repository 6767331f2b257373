//! One server's entry, with the members that the clients have for it.

use std::{collections::BTreeMap, time::Duration};

use reqwest::{
    Url,
    header::{HeaderName, HeaderValue},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Command, Endpoint, MAX_PROCESSES, Server, Surroundings, Transport, command, env_file,
    origin::Origin, spelling, switches::ToolSwitches, variables::Variables,
};
use crate::login::LoginOptions;

const DEFAULT_MAX_PROCESSES: usize = 512;
const DEFAULT_MAX_SESSIONS: usize = 1024;
const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(600);

type Pairs = Vec<(String, String)>;

struct Entry<'a> {
    members: &'a Map<String, Value>,
    variables: Variables<'a>,
}

/// All of the server's tools are on.
pub(super) fn resolve(
    members: &Map<String, Value>,
    origin: &Origin,
    surroundings: &dyn Surroundings,
) -> Result<Server, String> {
    spelling::check_entry(members)?;
    let entry = Entry {
        members,
        variables: Variables {
            origin,
            surroundings,
            of_program: &[],
        },
    };
    let (transport, default_max_lanes) = match (entry.text("command")?, entry.url()?) {
        (Some(name), None) => (
            Transport::Stdio(entry.command(&name)?),
            DEFAULT_MAX_PROCESSES,
        ),
        (None, Some(url)) => (
            Transport::Http(entry.endpoint(&url)?.into()),
            DEFAULT_MAX_SESSIONS,
        ),
        _ => return Err("it needs one of \"command\" and \"url\", and not both".into()),
    };
    Ok(Server {
        personal_login: entry.personal_login(&transport)?,
        transport,
        is_shared: entry.flag("shared")? == Some(true),
        roots: entry.flag("roots")?,
        max_lanes: entry
            .read("maxProcesses", "a number")?
            .map_or(Ok(default_max_lanes), max_lanes)?,
        idle_time: entry
            .text("endIdleAfter")?
            .as_deref()
            .map_or(Ok(DEFAULT_IDLE_TIME), idle_time)?,
        tools: ToolSwitches::default(),
    })
}

/// They tell a bare path, such as `server.py` or `data/app.db`, from the name of a package or a host.
const FILE_EXTENSIONS: [&str; 16] = [
    "cjs", "csv", "db", "duckdb", "env", "jar", "js", "json", "mjs", "py", "sh", "sqlite", "toml",
    "ts", "yaml", "yml",
];

/// Whether it has a path that starts from the project.
pub(super) fn needs_project(entry: &Map<String, Value>) -> bool {
    let text_of = |member| entry.get(member).and_then(Value::as_str);
    let is_whole = |path: &str| path.starts_with(['/', '$', '~']);
    let arguments = entry
        .get("args")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let variables = entry
        .get("env")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::values);
    let mut words = arguments
        .chain(variables)
        .filter_map(Value::as_str)
        .chain(text_of("command"));
    let is_relative = |word: &str| {
        let path = word.rsplit('=').next().unwrap_or(word);
        let is_file = path.rsplit_once('.').is_some_and(|(_, extension)| {
            FILE_EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str())
        });
        let is_bare = !is_whole(path) && !path.starts_with('@') && !path.contains([':', ' ']);
        matches!(path.split('/').next(), Some("." | ".."))
            || (is_file && is_bare && !chooses_own_directory(entry))
    };
    text_of("cwd").map_or_else(|| words.any(is_relative), |directory| !is_whole(directory))
}

/// Whether its program finds bare paths elsewhere than in the directory where it is started.
fn chooses_own_directory(entry: &Map<String, Value>) -> bool {
    let program = entry
        .get("command")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let arguments = entry
        .get("args")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let mut options = arguments.filter_map(|argument| argument.as_str()?.split('=').next());
    matches!(
        program.rsplit('/').next(),
        Some("docker" | "podman" | "ssh")
    ) || options.any(|option| matches!(option, "--directory" | "--cwd" | "-C"))
}

pub(super) fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("its \"url\" is not an http or https URL")
}

impl Entry<'_> {
    fn command(&self, name: &str) -> Result<Command, String> {
        let env = self.environment()?;
        // A variable that the entry only hands on from the node is the node's to fill in.
        let is_own = |(name, value): &&(String, String)| {
            self.variables.surroundings.variable(name).as_ref() != Some(value)
        };
        let of_program: Vec<String> = env
            .iter()
            .filter(is_own)
            .map(|(name, _)| name.clone())
            .collect();
        let in_arguments = Variables {
            of_program: &of_program,
            ..self.variables
        };
        let arguments: Vec<Value> = self.read("args", "a list")?.unwrap_or_default();
        let start = self.variables.origin.start.clone();
        let cwd = self
            .text("cwd")?
            .map(|cwd| self.variables.path(&cwd))
            .transpose()?;
        Ok(Command {
            name: self
                .variables
                .without_tilde(&self.variables.expand(name)?)?,
            args: arguments
                .iter()
                .map(|argument| in_arguments.expand(&scalar("args", argument)?))
                .collect::<Result<_, _>>()?,
            env,
            cwd: cwd
                .map(|cwd| start.clone().unwrap_or_default().join(cwd))
                .or(start),
            sandbox: command::sandbox(self.read("sandbox", "an object")?, self.variables)?,
        })
    }

    /// Claude Code and Gemini CLI have `oauth` too, for a server that registers no clients.
    fn personal_login(&self, transport: &Transport) -> Result<Option<LoginOptions>, String> {
        let Some(login) = self.text("login")? else {
            return Ok(None);
        };
        let problem = match transport {
            _ if !login.eq_ignore_ascii_case("user") => "its \"login\" can only be \"user\"",
            Transport::Stdio(_) => "only a server with a \"url\" can have a \"login\"",
            Transport::Http(endpoint) if endpoint.headers.contains_key("authorization") => {
                "it has both a \"login\" and an Authorization header; remove one"
            }
            Transport::Http(_) if self.flag("shared")? == Some(true) => {
                "it cannot be \"shared\", since each person has their own \"login\""
            }
            Transport::Http(_) => {
                let members = self.read("oauth", "an object")?.unwrap_or_default();
                let oauth = Entry {
                    members: &members,
                    variables: self.variables,
                };
                let expanded = |member| {
                    oauth
                        .text(member)?
                        .map(|text| self.variables.expand(&text))
                        .transpose()
                };
                return Ok(Some(LoginOptions {
                    client_id: expanded("clientId")?,
                    client_secret: expanded("clientSecret")?,
                    scopes: oauth.read("scopes", "a list")?.unwrap_or_default(),
                }));
            }
        };
        Err(problem.into())
    }

    /// Of two values for one name, the later counts.
    fn environment(&self) -> Result<Pairs, String> {
        let mut env = Pairs::new();
        for handed_on in self
            .read::<Vec<Value>>("env_vars", "a list")?
            .unwrap_or_default()
        {
            let name = handed_on
                .as_str()
                .or(handed_on["name"].as_str())
                .unwrap_or_default();
            env.extend(
                self.variables
                    .surroundings
                    .variable(name)
                    .map(|value| (name.into(), value)),
            );
        }
        if let Some(path) = self.text("envFile")? {
            let origin = self.variables.origin;
            let path = origin
                .project
                .as_ref()
                .unwrap_or(&origin.directory)
                .join(self.variables.path(&path)?);
            env.extend(env_file::parse(&self.variables.file(&path)?));
        }
        env.extend(self.pairs("env")?);
        Ok(env)
    }

    /// Gemini CLI takes `httpUrl` before `url`.
    fn url(&self) -> Result<Option<String>, String> {
        Ok(self
            .text("httpUrl")?
            .or(self.text("serverUrl")?)
            .or(self.text("url")?))
    }

    fn endpoint(&self, url: &str) -> Result<Endpoint, String> {
        if self
            .members
            .get("sandbox")
            .is_some_and(|sandbox| *sandbox != false)
        {
            return Err(
                "the node can confine only a server that it starts; remove its \"sandbox\"".into(),
            );
        }
        let says_sse = |member| {
            self.members
                .get(member)
                .and_then(Value::as_str)
                .is_some_and(|name| name.eq_ignore_ascii_case("sse"))
        };
        Ok(Endpoint {
            url: web_url(&self.variables.expand(url)?)?,
            headers: self
                .headers()?
                .into_iter()
                .map(header)
                .collect::<Result<_, _>>()?,
            is_legacy: says_sse("type") || says_sse("transport"),
        })
    }

    /// Codex leaves out a header whose variable is not set, and insists on that of a token.
    fn headers(&self) -> Result<Pairs, String> {
        let mut headers = [self.pairs("headers")?, self.pairs("http_headers")?].concat();
        for (header, variable) in self.pairs("env_http_headers")? {
            let value = self.variables.surroundings.variable(&variable);
            headers.extend(
                value
                    .filter(|value| !value.trim().is_empty())
                    .map(|value| (header, value)),
            );
        }
        if let Some(variable) = self.text("bearer_token_env_var")? {
            headers.push((
                "authorization".into(),
                format!("Bearer {}", self.variables.required(&variable)?),
            ));
        }
        Ok(headers)
    }

    /// A null counts as no value.
    fn pairs(&self, member: &str) -> Result<Pairs, String> {
        let written: BTreeMap<String, Value> = self.read(member, "an object")?.unwrap_or_default();
        let set = written.into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| Ok((name, self.variables.expand(&scalar(member, &value)?)?)))
            .collect()
    }

    fn text(&self, member: &str) -> Result<Option<String>, String> {
        Ok(self
            .read(member, "a text")?
            .filter(|text: &String| !text.is_empty()))
    }

    fn flag(&self, member: &str) -> Result<Option<bool>, String> {
        self.read(member, "true or false")
    }

    fn read<T: DeserializeOwned>(&self, member: &str, form: &str) -> Result<Option<T>, String> {
        let value = self.members.get(member).cloned().unwrap_or_default();
        serde_json::from_value(value).map_err(|_| format!("write its {member:?} as {form}"))
    }
}

/// People write `"PORT": 8080` as readily as `"PORT": "8080"`.
fn scalar(member: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!(
            "each value in its {member:?} is a text, a number or a boolean"
        )),
    }
}

fn max_lanes(written: usize) -> Result<usize, String> {
    let is_in_range = (1..=MAX_PROCESSES).contains(&written);
    is_in_range
        .then_some(written)
        .ok_or_else(|| format!("its \"maxProcesses\" is from 1 to {MAX_PROCESSES}"))
}

fn idle_time(written: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(written)
        .ok()
        .filter(|time| time.as_secs() >= 1);
    time.ok_or("write its \"endIdleAfter\" as a time of a second or more, such as \"30m\"")
}

fn header((name, value): (String, String)) -> Result<(HeaderName, HeaderValue), String> {
    let (Ok(parsed), Ok(mut value)) = (name.parse(), HeaderValue::try_from(value)) else {
        return Err(format!("its header {name:?} is not valid in HTTP"));
    };
    value.set_sensitive(true);
    Ok((parsed, value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bare_path_needs_the_project_unless_the_program_goes_elsewhere_first() {
        for (command, arguments, expected) in [
            ("python", json!(["server.py"]), true),
            ("uvx", json!(["sqlite", "--db-path=data/app.db"]), true),
            ("uv", json!(["--directory", ".", "run", "weather.py"]), true),
            (
                "uv",
                json!(["--directory", "/srv/weather", "run", "weather.py"]),
                false,
            ),
            ("docker", json!(["run", "image", "server.py"]), false),
            ("sh", json!(["-c", "exec python /opt/server.py"]), false),
            (
                "npx",
                json!(["@scope/server.js", "https://example.org/api.json"]),
                false,
            ),
        ] {
            let entry = json!({"command": command, "args": arguments});
            assert_eq!(
                needs_project(entry.as_object().unwrap()),
                expected,
                "{entry}"
            );
        }
    }
}
