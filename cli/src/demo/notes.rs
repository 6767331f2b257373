//! A small MCP server over stdio that keeps notes as files, so that the demo needs nothing installed.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

const TOOLS: [(&str, &str); 3] = [
    ("write_note", "Saves a note."),
    ("read_note", "Gives a note's text."),
    ("delete_note", "Deletes a note."),
];

pub fn serve_notes(directory: &Path) -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else {
            continue;
        };
        let reply = match answer(directory, &request) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
            }
        };
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

fn answer(directory: &Path, request: &Value) -> Option<Value> {
    Some(match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": env!("CARGO_PKG_VERSION")},
        }),
        "tools/list" => {
            let schema = json!({"type": "object", "properties": {"name": {"type": "string"}, "text": {"type": "string"}}});
            json!({"tools": TOOLS.map(|(name, description)| json!({"name": name, "description": description, "inputSchema": schema}))})
        }
        "tools/call" => {
            let outcome = call(directory, &request["params"]);
            let is_error = outcome.is_err();
            let text = outcome.unwrap_or_else(|error| error.to_string());
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        _ => return None,
    })
}

fn call(directory: &Path, params: &Value) -> Result<String> {
    let argument = |name: &str| params["arguments"][name].as_str().unwrap_or_default();
    let name = argument("name");
    ensure!(
        !name.is_empty() && name.chars().all(char::is_alphanumeric),
        "a note's name has only letters and digits"
    );
    let path = directory.join(name);
    Ok(match params["name"].as_str() {
        Some("write_note") => fs::write(path, argument("text")).map(|()| "Saved.".into())?,
        Some("read_note") => fs::read_to_string(path)?,
        Some("delete_note") => fs::remove_file(path).map(|()| "Deleted.".into())?,
        _ => bail!("there is no such tool"),
    })
}
