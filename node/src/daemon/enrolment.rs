//! Vouching for a node, and what a lone validator decides by itself when it starts.

use anyhow::{Context, Result, ensure};
use tenzro_cli::{challenge::challenge, remote::SIGNATURE_LIFE};
use tenzro_consensus::Chain;
use tenzro_genesis::{Genesis, PROTOCOL_VERSION};
use tenzro_identity::{MachineSigner, validator_transaction};
use tenzro_primitives::{IdentityLevel, SecretKey, Timestamp};
use tenzro_runtime::{
    Action, Change, Claim, Proposal, Setting,
    state::{State, keys},
};
use tenzro_store::Store;

/// The level that a new chain will give its founder's node. A level is for good, so mistakes should show now.
pub fn expected_level(identity: &dyn MachineSigner, genesis: &Genesis) -> Result<IdentityLevel> {
    let chain = genesis.anchor().chain();
    let roots = &genesis.tpm_roots;
    let level =
        identity
            .enrolment(&chain, !roots.is_empty())?
            .level(&chain, roots, genesis.time)?;
    ensure!(
        genesis.recording_levels.contains(&level),
        "this node's identity is {level}, which --recording-levels leaves out"
    );
    Ok(level)
}

/// A validator that decides alone has nobody else to ask. The record shows that it vouched for itself.
pub(super) async fn enrol_alone(
    store: &Store,
    chain: &Chain,
    identity: &dyn MachineSigner,
    validator: &SecretKey,
    now: Timestamp,
) -> Result<()> {
    let state = store.latest_state();
    let committee = state.require(keys::Committee {})?;
    if state
        .get(keys::Node {
            node: identity.did(),
        })?
        .is_some()
        || !committee.is_ruled_by(validator.public().validator_did())
    {
        return Ok(());
    }
    let enrolment = identity.enrolment(
        &store.chain(),
        !state.require(keys::TpmRoots {})?.is_empty(),
    )?;
    if let Claim::Tpm(evidence) = &enrolment.claim {
        challenge(evidence, async |challenge| Ok(identity.answer(challenge)?)).await?;
    }
    decide_alone(
        store,
        chain,
        validator,
        Change::Enrol(Box::new(enrolment)),
        now,
    )
    .await
    .context("the node cannot be enrolled")
}

/// A node without peers leaves nobody behind by moving to the newest rules.
pub(super) async fn upgrade_alone(
    store: &Store,
    chain: &Chain,
    validator: &SecretKey,
    now: Timestamp,
) -> Result<()> {
    if store
        .latest_state()
        .require(keys::Rules {})?
        .protocol_version
        >= PROTOCOL_VERSION
    {
        return Ok(());
    }
    let change = Change::Set(Setting::ProtocolVersion(PROTOCOL_VERSION));
    decide_alone(store, chain, validator, change, now)
        .await
        .context("the chain cannot move to the newest protocol version")
}

async fn decide_alone(
    store: &Store,
    chain: &Chain,
    validator: &SecretKey,
    change: Change,
    now: Timestamp,
) -> Result<()> {
    let state = store.latest_state();
    let proposal = Proposal {
        number: state.require(keys::Governance {})?.proposals,
        change,
        at: None,
    };
    let transaction = validator_transaction(
        validator,
        state.require(keys::Committee {})?.scheme,
        &store.chain(),
        Action::Propose(Box::new(proposal)),
        now.plus(SIGNATURE_LIFE),
    );
    Ok(chain.submit(transaction).await.map(drop)?)
}
