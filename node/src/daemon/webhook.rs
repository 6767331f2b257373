//! Posts notices to the operator's URL. That may hold a secret, so it reaches no log.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use reqwest::{Client, Url, redirect};
use serde::Serialize;
use tenzro_access::{Access, Notice};
use tenzro_primitives::Did;
use tokio::{sync::mpsc, time::sleep};

const MAX_WAITING: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSES_S: [u64; 5] = [0, 1, 4, 15, 60];
const EXPIRY_POLL: Duration = Duration::from_secs(600);

#[derive(Serialize)]
struct Message<'a> {
    #[serde(flatten)]
    notice: &'a Notice,
    node: Did,
    /// For chat services, which read it as markup. So it has nothing in it that an agent chose.
    text: String,
}

pub fn start(url: Url, node: Did) -> Result<mpsc::Sender<Notice>> {
    let mut builder = Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none());
    if url
        .host_str()
        .is_some_and(tenzro_primitives::is_this_machine)
    {
        builder = builder.no_proxy();
    }
    let client = builder.build()?;
    let (notices, mut waiting) = mpsc::channel(MAX_WAITING);
    tokio::spawn(async move {
        while let Some(notice) = waiting.recv().await {
            deliver(
                &client,
                &url,
                &Message {
                    text: text(&notice),
                    notice: &notice,
                    node,
                },
            )
            .await;
        }
    });
    Ok(notices)
}

pub async fn watch_expiries(access: Arc<Access>) {
    loop {
        if let Err(error) = tokio::task::block_in_place(|| access.notices.announce_expiries()) {
            tracing::warn!(%error, "Terms that are about to expire cannot be looked for");
        }
        sleep(EXPIRY_POLL).await;
    }
}

async fn deliver(client: &Client, url: &Url, message: &Message<'_>) {
    let mut cause = String::new();
    for pause in PAUSES_S {
        sleep(Duration::from_secs(pause)).await;
        cause = match client.post(url.clone()).json(message).send().await {
            Ok(response) if response.status().is_success() => return,
            Ok(response) => response.status().to_string(),
            Err(error) => error.without_url().to_string(),
        };
    }
    tracing::warn!(
        cause,
        notice = message.text,
        "the webhook did not take a notice"
    );
}

fn text(notice: &Notice) -> String {
    match notice {
        Notice::CallHeld {
            agent_did,
            reference,
            ..
        } => format!("A call by {agent_did} waits for approval: tenzro approval grant {reference}"),
        Notice::PinChanged { agent_did, .. } => format!(
            "A pinned tool has changed, and its calls are refused: tenzro agent pins {agent_did}"
        ),
        Notice::TermsExpiring {
            agent_did,
            expires_at,
        } => format!("The Terms of {agent_did} expire at {expires_at}."),
    }
}
