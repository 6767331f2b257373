//! The witnesses in a node's settings.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tenzro_access::{Access, Notice};
use tenzro_cli::url::web_url;
use tenzro_evidence::MAX_COSIGNED;
use tenzro_notes::NoteKey;
use tenzro_witness::{PublicLog, Witness, Witnesses};

use crate::settings::Settings;

pub fn listed(settings: &Settings) -> Result<Vec<Witness>> {
    ensure!(
        settings.witnesses.len() <= MAX_COSIGNED,
        "a node has at most {MAX_COSIGNED} witnesses"
    );
    let mut witnesses = Vec::<Witness>::new();
    for (number, given) in (1..).zip(&settings.witnesses) {
        let key = NoteKey::of_witness(&given.key)
            .with_context(|| format!("the key of witness {number}"))?;
        ensure!(
            witnesses
                .iter()
                .all(|earlier| earlier.key.public() != key.public()),
            "witness {number} has the key of an earlier one"
        );
        witnesses.push(Witness {
            url: web_url(&given.url, &format!("the url of witness {number}"))?,
            key,
        });
    }
    Ok(witnesses)
}

pub fn start(
    settings: &Settings,
    log: Arc<PublicLog>,
    access: Arc<Access>,
) -> Result<Arc<Witnesses>> {
    let alarm = move |witness: &str| {
        _ = access.notices.notify(Notice::WitnessDisagrees {
            witness: witness.into(),
        })
    };
    Ok(Witnesses::start(
        log,
        listed(settings)?,
        settings.network.is_none(),
        Arc::new(alarm),
    )?)
}
