//! Tells the MCP tools whose calls pass the node anyway, and which the hooks must not record a second time.

use std::path::Path;

use reqwest::Url;
use tenzro_mcp_gateway::{ConfigError, Listed};
use tenzro_primitives::is_this_machine;

use super::application::Application;
use crate::{globals::Globals, mcp::client_file};

/// In doubt it is false, so that no call goes unrecorded. `server` is the tool's, if the event names that.
pub(super) fn leads_to_node(
    globals: &Globals,
    application: Application,
    tool: &str,
    server: Option<&str>,
    directory: Option<&Path>,
    gateways: &[String],
) -> bool {
    if !tool.starts_with("mcp_") {
        return false;
    }
    let may_have_it =
        |name: &str| server.map_or_else(|| is_tool_of(name, tool), |server| server == name);
    let (of_user, of_project) = application.mcp_files();
    let directory = directory
        .map(Path::to_owned)
        .or_else(|| std::env::current_dir().ok())
        .unwrap_or_default();
    let paths = of_user.into_iter().chain(
        directory
            .ancestors()
            .map(|project| project.join(of_project)),
    );
    let files = paths
        .filter(|path| path.exists())
        .map(|path| client_file::read(&path, &path))
        .filter(|file| {
            !file
                .as_ref()
                .is_err_and(|error| error.downcast_ref() == Some(&ConfigError::NoServers))
        });
    let Ok(files) = files.collect::<Result<Vec<_>, _>>() else {
        return false;
    };
    let servers = files.into_iter().flat_map(|file| file.servers);
    let candidates =
        servers.filter(|server| may_have_it(&server.name) && !gateways.contains(&server.name));
    let named = gateways
        .iter()
        .filter(|name| may_have_it(name))
        .map(|_| true);
    let verdicts: Vec<bool> = candidates
        .map(|server| is_node(&server, globals.url()))
        .chain(named)
        .collect();
    !verdicts.is_empty() && verdicts.iter().all(|is_node| *is_node)
}

/// The applications replace what a tool's name may not have.
fn is_tool_of(server: &str, tool: &str) -> bool {
    let plain = |text: &str| text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    plain(tool).starts_with(&format!("mcp__{}__", plain(server)))
}

fn is_node(server: &Listed, node: &str) -> bool {
    let words = server
        .entry
        .get("args")
        .and_then(|words| words.as_array())
        .map(Vec::as_slice)
        .unwrap_or_default();
    let program = server
        .entry
        .get("command")
        .and_then(|program| Path::new(program.as_str()?).file_name());
    let is_bridge = program.is_some_and(|name| name == "tenzro")
        && words
            .windows(2)
            .any(|pair| pair[0] == "mcp" && pair[1] == "connect");
    let mut urls = ["url", "httpUrl"]
        .into_iter()
        .filter_map(|member| server.entry.get(member)?.as_str());
    is_bridge
        || urls.any(|url| {
            place_of(url)
                .zip(place_of(node))
                .is_some_and(|(url, node)| url.starts_with(&format!("{node}/mcp")))
        })
}

/// With one spelling for this machine.
fn place_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str().map(|host| {
        if is_this_machine(host) {
            "localhost"
        } else {
            host
        }
    })?;
    Some(format!(
        "{host}:{}{}",
        url.port_or_known_default()?,
        url.path().trim_end_matches('/')
    ))
}
