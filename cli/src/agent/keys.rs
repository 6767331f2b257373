//! `tenzro agent rotate-key`.

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::Did;
use tenzro_runtime::Terms;

use super::revision::Revision;
use crate::{globals::Globals, next_key::NextKey, remote::Remote};

#[derive(Args)]
pub struct Rotate {
    #[arg(value_name = "AGENT")]
    did: Did,
    /// Also take every other key out of its Terms, such as one that is lost
    #[arg(long)]
    only: bool,
}

impl Rotate {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let root = remote.root().await?;
        let before = remote.terms_of(self.did).await?;
        anyhow::ensure!(
            before.root_did == root.did(),
            "only its root {} can replace this agent's key",
            before.root_did
        );
        let data_dir = globals.data_dir()?;
        let path = data_dir.agent_key(self.did);
        let old = path
            .exists()
            .then(|| SoftwareKey::load(&path))
            .transpose()?
            .map(|key| key.key());
        let next = NextKey::beside(&path, None)?;

        let new = next.key.key();
        let others = before
            .keys
            .iter()
            .filter(|key| !self.only && Some(*key) != old.as_ref() && **key != new);
        let keys: Vec<_> = others.cloned().chain([new.clone()]).collect();
        let mut revision = Revision::default();
        revision.add(Some(before.clone()), Terms { keys, ..before })?;
        let height = revision.put(remote, &root, None).await?;
        next.put_in_place()?;
        globals.print(
            &json!({"agent_did": self.did, "key": new.did(), "height": height}),
            format!("{} has the agent's new key. Restart what signs in with it.\nIts tokens still work. If the old key was stolen, run `tenzro agent revoke-tokens`.", path.display()),
        )
    }
}
