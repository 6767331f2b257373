//! Tells of the quarantines and revocations that the chain brings for the agents that have had a token here.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tenzro_access::{Access, Notice};
use tenzro_primitives::{Did, Height};
use tenzro_runtime::state::{HaltRecord, State, keys};

/// Each look reads every agent, so a run of blocks gets one.
const PAUSE: Duration = Duration::from_secs(1);

pub async fn follow(access: Arc<Access>, mut told: Height) {
    let mut tip = access.setup.store.watch_tip();
    loop {
        let latest = tip.borrow_and_update().height;
        if let Err(error) = tokio::task::block_in_place(|| tell(&access, told, latest)) {
            tracing::warn!(%error, "new halts cannot be looked for");
        }
        told = latest;
        tokio::time::sleep(PAUSE).await;
        if tip.changed().await.is_err() {
            return;
        }
    }
}

/// Those that are stopped, quarantined or revoked.
pub fn count(access: &Access) -> Result<usize> {
    let store = &access.setup.store;
    let mut count = 0;
    for (agent, _) in store.agents.all()? {
        let is_halted = store
            .latest_state()
            .halt(&access.tenancy.terms(agent)?)?
            .is_some();
        count += usize::from(is_halted || access.tenancy.is_stopped(agent)?);
    }
    Ok(count)
}

fn tell(access: &Access, told: Height, latest: Height) -> Result<()> {
    let store = &access.setup.store;
    for (agent, _) in store.agents.all()? {
        for notice in news_of(&store.states.at(latest), agent, told)? {
            access.notices.notify(notice);
        }
    }
    Ok(())
}

fn news_of(state: &impl State, agent: Did, told: Height) -> Result<Vec<Notice>> {
    let Some(lists) = state.get(keys::Lists { subject: agent })? else {
        return Ok(Vec::new());
    };
    let mut news = Vec::new();
    for index in (0..lists.halts).rev() {
        let record = state.require(keys::Halt { agent, index })?;
        if record.at.height <= told {
            break;
        }
        news.insert(0, notice_of(agent, record));
    }
    let root_revoked = state
        .root(state.owner(agent)?.tenant)?
        .revoked
        .filter(|revoked| revoked.height > told);
    news.extend(root_revoked.map(|revoked| Notice::AgentRevoked {
        agent_did: agent,
        height: revoked.height,
    }));
    Ok(news)
}

fn notice_of(agent_did: Did, HaltRecord { at, after, .. }: HaltRecord) -> Notice {
    let height = at.height;
    if after.revoked {
        Notice::AgentRevoked { agent_did, height }
    } else if after.quarantined_by_root || after.quarantined_by_governance {
        Notice::AgentQuarantined { agent_did, height }
    } else {
        Notice::QuarantineLifted { agent_did, height }
    }
}
