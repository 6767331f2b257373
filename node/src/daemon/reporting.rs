//! Starts what reports to a company's own tools.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use tenzro_access::Access;
use tenzro_cli::{data_dir::DataDir, url::web_url};
use tenzro_identity::{SecretFile, SecretKind};
use tenzro_store::Store;
use tenzro_telemetry::{Receiver, ReceiverStatus, Spans, Webhook};

use crate::settings::Settings;

const TRACES_PATH: &str = "/v1/traces";
const EXPIRY_POLL: Duration = Duration::from_secs(600);

pub struct Receivers {
    otlp: Option<Arc<Receiver>>,
    siem: Option<Arc<Receiver>>,
    webhook: Option<Arc<Receiver>>,
}

impl Receivers {
    /// It only reads the settings.
    pub fn of(settings: &Settings) -> Result<Self> {
        let receiver = |name, url: Option<String>, headers: &Option<PathBuf>| {
            url.map(|url| {
                anyhow::Ok(Receiver::new(
                    name,
                    web_url(&url, name)?,
                    headers.as_deref(),
                )?)
            })
            .transpose()
        };
        Ok(Self {
            otlp: receiver(
                "otlp",
                settings.otlp.as_deref().map(traces_url).transpose()?,
                &settings.otlp_headers_file,
            )?,
            siem: receiver("siem", settings.siem.clone(), &settings.siem_headers_file)?,
            webhook: receiver("webhook", settings.webhook.clone(), &None)?,
        })
    }

    pub fn status(&self) -> BTreeMap<&'static str, ReceiverStatus> {
        [&self.otlp, &self.siem, &self.webhook]
            .into_iter()
            .flatten()
            .map(|receiver| (receiver.name, receiver.status()))
            .collect()
    }

    pub fn start_spans(&self, store: &Arc<Store>) -> Option<Spans> {
        self.otlp
            .clone()
            .map(|receiver| Spans::start(store.clone(), receiver))
    }

    pub fn start_feed(&self, store: &Arc<Store>) -> Result<()> {
        Ok(self.siem.clone().map_or(Ok(()), |receiver| {
            tenzro_telemetry::feed(store.clone(), receiver)
        })?)
    }

    pub fn start_webhook(
        &self,
        store: &Store,
        data_dir: &DataDir,
        is_pooled: bool,
    ) -> Result<Option<Arc<Webhook>>> {
        let Some(receiver) = self.webhook.clone() else {
            return Ok(None);
        };
        // The members of a pool need one key, so theirs follows from one that they share.
        let new_key = if is_pooled {
            let shared =
                SecretFile::new(&data_dir.people_key(), SecretKind::HmacSha256).read_or_draw()?;
            *tenzro_primitives::Digest::of(&[b"tenzro/webhook/1".as_slice(), &shared].concat())
                .as_bytes()
        } else {
            tenzro_identity::random_bytes()?
        };
        Ok(Some(Webhook::start(
            receiver,
            store.deliveries.clone(),
            &data_dir.webhook_key(),
            new_key,
        )?))
    }
}

/// People give a collector's address with or without the path.
fn traces_url(text: &str) -> Result<String> {
    let mut url = web_url(text, "otlp")?;
    let path = url.path().trim_end_matches('/');
    url.set_path(&format!(
        "{}{TRACES_PATH}",
        path.strip_suffix(TRACES_PATH).unwrap_or(path)
    ));
    Ok(url.into())
}

pub async fn watch_expiries(access: Arc<Access>) {
    loop {
        if let Err(error) = tokio::task::block_in_place(|| access.notices.announce_expiries()) {
            tracing::warn!(%error, "Terms that are about to expire cannot be looked for");
        }
        tokio::time::sleep(EXPIRY_POLL).await;
    }
}
