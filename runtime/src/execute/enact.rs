//! What each change does to the state. It holds from the next block on.

use tenzro_genesis::{Committee, MAX_TPM_ROOTS};
use tenzro_primitives::{Did, Height, IdentityLevel, Scheme};

use super::{ChangeError, Context, Overlay, TransactionError, heirs};
use crate::{
    Change, Enrolment, Setting, check_tpm_root,
    state::{Compromise, Era, Key, Node, ProposalRecord, Retirement, State, keys},
};

pub(super) fn enact(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    record: &ProposalRecord,
) -> Result<(), ChangeError> {
    let decision = record.proposal.number;
    match &record.proposal.change {
        Change::Committee { remove, add } => change_committee(context, state, |committee| {
            if let Some(stranger) = remove.iter().find(|did| committee.member(**did).is_none()) {
                return Err(ChangeError::NotAMember(*stranger));
            }
            committee
                .members
                .retain(|member| !remove.contains(&member.key.validator_did()));
            committee.members.extend(add.iter().cloned());
            Ok(())
        }),
        Change::RequireHybrid {} => {
            begin_era(context, state, decision, |era| era.scheme = Scheme::Hybrid)?;
            change_committee(context, state, |committee| {
                committee.scheme = Scheme::Hybrid;
                Ok(())
            })
        }
        Change::Set(setting) => set(state, *setting),
        Change::RecordingLevels(levels) if levels.is_empty() => Err(ChangeError::NoLevels),
        Change::RecordingLevels(levels) => begin_era(context, state, decision, |era| {
            era.levels = IdentityLevel::ALL
                .into_iter()
                .filter(|level| levels.contains(level))
                .collect();
        }),
        Change::TrustTpmRoot(root) => update(state, keys::TpmRoots {}, |roots| {
            check_tpm_root(root)?;
            roots.retain(|known| known.certificate != root.certificate);
            roots.push(root.clone());
            (roots.len() <= MAX_TPM_ROOTS)
                .then_some(())
                .ok_or(ChangeError::TooManyRoots)
        }),
        Change::DistrustTpmRoot(fingerprint) => update(state, keys::TpmRoots {}, |roots| {
            roots.retain(|root| root.fingerprint() != *fingerprint);
            Ok(())
        }),
        Change::FinalityProgram(program) => update(state, keys::FinalityProgram {}, |governed| {
            program.iter().try_for_each(|program| program.validate())?;
            governed.clone_from(program);
            Ok(())
        }),
        Change::Quarantine { agent, quarantined } => {
            state
                .current_terms(*agent)?
                .ok_or(ChangeError::UnknownAgent(*agent))?;
            let has_changed =
                super::roots::change_halts(context, state, *agent, Some(decision), |halts| {
                    halts.quarantined_by_governance = *quarantined
                })?;
            has_changed.then_some(()).ok_or(ChangeError::NoEffect)
        }
        Change::Heir { root, heir } => heirs::appoint(context, state, *root, *heir)
            .and_then(|()| heirs::pass_on(context, state, *root))
            .map_err(|error| match error {
                TransactionError::State(error) => error.into(),
                other => ChangeError::Heir(other.to_string()),
            }),
        Change::Enrol(enrolment) => enrol(context, state, enrolment, record),
        Change::RetireNode {
            node,
            compromised_since,
        } => retire(context, state, decision, *node, *compromised_since),
    }
}

/// Edits a record that exists, and refuses an edit that changes nothing.
fn update<K: Key<Value: Clone + PartialEq>>(
    state: &mut Overlay<'_, impl State>,
    key: K,
    edit: impl FnOnce(&mut K::Value) -> Result<(), ChangeError>,
) -> Result<(), ChangeError> {
    let before = state.require(key)?;
    let mut after = before.clone();
    edit(&mut after)?;
    if after == before {
        return Err(ChangeError::NoEffect);
    }
    state.put(key, after);
    Ok(())
}

/// Several changes in one block make one hand-over.
fn change_committee(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    edit: impl FnOnce(&mut Committee) -> Result<(), ChangeError>,
) -> Result<(), ChangeError> {
    update(state, keys::Committee {}, edit)?;
    let committee = Committee {
        number: context.committee.number + 1,
        ..state.require(keys::Committee {})?
    };
    committee.validate()?;
    state.put(keys::Committee {}, committee);
    Ok(())
}

fn begin_era(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    decision: u32,
    edit: impl FnOnce(&mut Era),
) -> Result<(), ChangeError> {
    update(state, keys::Eras {}, |eras| {
        let mut era = eras.at(context.height).clone();
        edit(&mut era);
        if era != *eras.at(context.height) {
            eras.later.push(Era {
                from: context.height,
                time: context.time,
                decision: Some(decision),
                ..era
            });
        }
        Ok(())
    })
}

fn set(state: &mut Overlay<'_, impl State>, setting: Setting) -> Result<(), ChangeError> {
    update(state, keys::Rules {}, |rules| {
        match setting {
            Setting::ProtocolVersion(version) if version < rules.protocol_version => {
                return Err(ChangeError::Downgrade(rules.protocol_version));
            }
            Setting::ProtocolVersion(version) => rules.protocol_version = version,
            Setting::EpochMs(milliseconds) => rules.epoch_ms = milliseconds,
            Setting::IdleBlockMs(milliseconds) => rules.idle_block_ms = milliseconds,
            Setting::FeePerByte(fee) => rules.fee_per_byte = fee,
            Setting::FreePerMinute(quotas) => rules.free_per_minute = quotas,
        }
        Ok(rules.validate()?)
    })
}

fn enrol(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    enrolment: &Enrolment,
    record: &ProposalRecord,
) -> Result<(), ChangeError> {
    let node = enrolment.key.did();
    if state.get(keys::Node { node })?.is_some() {
        return Err(ChangeError::Enrolled(node));
    }
    let level = enrolment.level(
        &context.chain,
        &state.require(keys::TpmRoots {})?,
        context.time,
    )?;
    if !state
        .require(keys::Eras {})?
        .at(context.height)
        .admits(level)
    {
        return Err(ChangeError::Barred(level));
    }
    let registration = Node {
        enrolled_by: Some(record.proposal.number),
        decisions: vec![record.proposal.number],
        vouched_by: record
            .voters(&context.committee, true)
            .map(|(validator, _)| validator)
            .collect(),
        ..Node::new(enrolment.key.clone(), level, context.time)
    };
    state.put(keys::Node { node }, registration);
    Ok(())
}

fn retire(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    decision: u32,
    node: Did,
    compromised_since: Option<Height>,
) -> Result<(), ChangeError> {
    state
        .get(keys::Node { node })?
        .ok_or(ChangeError::UnknownNode(node))?;
    if compromised_since > Some(context.height) {
        return Err(ChangeError::FutureCompromise);
    }
    update(state, keys::Node { node }, |record| {
        record.retirement.get_or_insert(Retirement {
            height: context.height,
            forced_by: Some(decision),
        });
        let declared = compromised_since.map(|since| Compromise {
            since,
            declared: context.height,
        });
        record.compromise = record.compromise.into_iter().chain(declared).min();
        Ok(())
    })?;
    update(state, keys::Node { node }, |record| {
        record.decisions.push(decision);
        Ok(())
    })
}
