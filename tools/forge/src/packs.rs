//! Packs of what the operator has stored, and the verdicts on them.

use super::*;

impl Forge {
    /// Stores `log` as it stands, over whatever was there, and exports it.
    pub fn pack(&self) -> Value {
        self.pack_of(Scope::of_agent(self.terms.agent_did()))
    }

    pub fn pack_between(&self, from: Option<Timestamp>, to: Option<Timestamp>) -> Value {
        self.pack_of(Scope {
            period: Period { from, to },
            ..Scope::of_agent(self.terms.agent_did())
        })
    }

    pub fn pack_of(&self, scope: Scope) -> Value {
        store_log(&self.store, &self.log);
        let mut text = Vec::new();
        Export::prepare(
            &self.store,
            scope,
            self.store.tip().height,
            tenzro_export::Shown::Entries,
        )
        .unwrap()
        .write(&self.store, &mut text)
        .unwrap();
        serde_json::from_slice(&text).unwrap()
    }

    pub fn verify(&self, pack: &Value) -> Report {
        self.ask(pack, &Value::Null, None)
    }

    pub fn ask(&self, pack: &Value, asked: &Value, checkpoint: Option<&Value>) -> Report {
        let case = Case {
            pack,
            anchor: &serde_json::json!(self.store.anchor()),
            asked,
            checkpoint,
        };
        let report = case.verify();
        case.offer_as_vector(&report);
        report.unwrap()
    }

    /// The verdict with the last check, as in "Failed: signatures: …".
    pub fn judge(&self, pack: &Value) -> String {
        let report = self.verify(pack);
        let last = report.checks.last().unwrap();
        format!(
            "{:?}: {}: {}",
            report.verdict,
            <&str>::from(last.name),
            last.detail
        )
    }
}

/// Stores a session's entries over whatever was there, with a tree and chain hashes that fit them.
pub fn store_log(store: &Store, log: &[SignedEntry]) {
    let mut batch = store.log.batch();
    let mut frontier = Frontier::default();
    let mut previous = None;
    for signed in log {
        let owner = store
            .latest_state()
            .owner(signed.entry.session.subject)
            .unwrap();
        let hash = ChainRecord::of(&signed.entry, signed.hash, &owner, previous).hash();
        batch
            .put_entry(signed, &frontier.push(&signed.hash), owner.tenant, hash)
            .unwrap();
        previous = Some(hash);
    }
    batch.sync().unwrap();
}
