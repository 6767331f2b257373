//! One run of a hook: an event on standard input, and the node's word on it.

use std::{io::Read, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Value, json};
use tenzro_primitives::{Did, Digest, Json, arguments_digest, result_digest};
use tenzro_rpc::methods::{BeginCall, EndCall};

use super::{application::Application, gateway, session::Session};
use crate::globals::Globals;

/// Longer than a held call waits by default.
pub(super) const PATIENCE: Duration = Duration::from_secs(80);
const MAX_EVENT_BYTES: u64 = 64 << 20;
/// Of a larger result, only the digest is sent.
const MAX_SENT_BYTES: usize = 1 << 20;
const STOPS_THE_TOOL: u8 = 2;

#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Moment {
    Before,
    After,
    Failure,
}

#[derive(Deserialize)]
struct Event {
    tool_name: String,
    tool_input: Option<Json>,
    tool_use_id: Option<String>,
    session_id: Option<String>,
    conversation_id: Option<String>,
    cwd: Option<PathBuf>,
    mcp_context: Option<McpContext>,
    tool_response: Option<Json>,
    tool_output: Option<Json>,
    error: Option<Json>,
    error_message: Option<Json>,
}

/// Only Gemini CLI gives it. Its tools' names do not show where the server's name ends.
#[derive(Deserialize)]
struct McpContext {
    server_name: String,
}

pub(super) async fn handle(
    globals: &Globals,
    application: Application,
    moment: Moment,
    agent: Did,
    gateways: &[String],
) -> ExitCode {
    let handled = async {
        let event: Event = serde_json::from_str(&std::io::read_to_string(
            std::io::stdin().take(MAX_EVENT_BYTES),
        )?)
        .context("the hook cannot read its event")?;
        if gateway::leads_to_node(
            globals,
            application,
            &event.tool_name,
            event
                .mcp_context
                .as_ref()
                .map(|context| context.server_name.as_str()),
            event.cwd.as_deref(),
            gateways,
        ) {
            return Ok(());
        }
        let session = Session::new(globals, agent)?;
        match moment {
            Moment::Before => event.ask(&session).await,
            _ => event.report(&session, moment == Moment::Failure).await,
        }
    };
    let outcome = tokio::time::timeout(PATIENCE, handled)
        .await
        .context("the node has not allowed the call in time")
        .flatten();
    answer(
        application,
        moment,
        outcome.err().map(|error| format!("{error:#}")),
    )
}

/// To permit, it says nothing. An "allow" would skip the question that the application asks its user.
fn answer(application: Application, moment: Moment, problem: Option<String>) -> ExitCode {
    match (moment, application, problem) {
        (Moment::Before, Application::Cursor, None) => {
            println!("{}", json!({"permission": "allow"}))
        }
        (Moment::Before, Application::Cursor, Some(cause)) => println!(
            "{}",
            json!({"permission": "deny", "user_message": cause, "agent_message": cause})
        ),
        (_, _, None) => println!("{{}}"),
        (Moment::Before, _, Some(cause)) => {
            eprintln!("{cause}");
            return STOPS_THE_TOOL.into();
        }
        (_, _, Some(cause)) => {
            eprintln!("The node has not recorded the result: {cause}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

impl Event {
    async fn ask(self, session: &Session<'_>) -> Result<()> {
        let call = BeginCall {
            id: Some(self.id()?),
            arguments: self.arguments(),
            run: self.run().cloned(),
            tool: self.tool_name,
            wait: Some(true),
        };
        let begun = session.call(&call).await.context(
            "The tool did not run, since the evidence node cannot be asked. Tell your user",
        )?;
        if !begun.outcome.is_allowed() {
            bail!("{}", begun.message.unwrap_or_default());
        }
        Ok(())
    }

    async fn report(self, session: &Session<'_>, has_failed: bool) -> Result<()> {
        let (call, arguments) = (self.id()?, self.arguments());
        let result = self
            .tool_response
            .or(self.tool_output)
            .or(self.error)
            .or(self.error_message)
            .unwrap_or_default();
        let is_error = has_failed
            || serde_json::from_str::<Value>(result.get())
                .is_ok_and(|result| !result["error"].is_null() || result["isError"] == true);
        let is_sent = result.get().len() <= MAX_SENT_BYTES;
        let result_digest = (!is_sent).then(|| result_digest(&result)).transpose()?;
        session
            .call(&EndCall {
                call,
                result: is_sent.then_some(result),
                result_digest,
                is_error: Some(is_error),
                arguments,
            })
            .await
            .map(drop)
    }

    /// Cursor gives those of an MCP tool as text.
    fn arguments(&self) -> Option<Json> {
        let text = self
            .tool_input
            .as_ref()
            .and_then(|input| serde_json::from_str::<String>(input.get()).ok());
        text.filter(|text| text.starts_with('{'))
            .and_then(|text| Json::from_string(text).ok())
            .or(self.tool_input.clone())
    }

    fn run(&self) -> Option<&String> {
        self.session_id
            .as_ref()
            .or(self.conversation_id.as_ref())
            .filter(|run| is_short_text(run))
    }

    /// Gemini CLI gives a call no id, so equal calls of one session have the same.
    fn id(&self) -> Result<String> {
        if let Some(id) = self.tool_use_id.as_ref().filter(|id| is_short_text(id)) {
            return Ok(id.clone());
        }
        let call = json!([
            self.run(),
            self.tool_use_id,
            self.tool_name,
            arguments_digest(self.arguments().as_ref())?
        ]);
        Ok(Digest::of(call.to_string().as_bytes()).to_string())
    }
}

fn is_short_text(text: &str) -> bool {
    (1..=tenzro_access::MAX_RUN_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}
