//! Verifies the proof of one entry, by the checks of `tenzro_verifyEvidence`.

use std::io::{Read, Seek};

use tenzro_audit::Outcome;
use tenzro_primitives::Scheme;
use tenzro_runtime::{
    check::{Authentic, check_inclusion, check_signature},
    state::ProvenState,
};

use super::{Checks, Observer, Request, Stop, disclosed::Sought, failed};
use crate::{CheckName, Period, Report, SingleProof, Verdict, report::counted};

pub(super) fn run(
    source: &mut (impl Read + Seek),
    request: &Request,
    checks: &mut Checks,
) -> Result<Report, Stop> {
    let SingleProof {
        chain: proof,
        state,
        audit,
        cosigned,
        ..
    } = SingleProof::read(source)?;
    checks.pass(CheckName::Format, "the proof of one entry".into());
    let block = proof
        .verify(&request.anchor)
        .map_err(failed(CheckName::Certificate))?;
    let committee = block.committee().clone();
    let validators = counted(committee.members.len(), "validator", "validators");
    checks.pass(
        CheckName::Certificate,
        format!(
            "block {} is certified by {} of {validators}",
            proof.header.height,
            proof.certificate.signers.len()
        ),
    );
    let state = ProvenState::new(block, state).map_err(failed(CheckName::StateProofs))?;
    let chain = request.anchor.chain();
    let authentic =
        check_signature(&chain, &state, audit.entry).map_err(failed(CheckName::Signatures))?;
    checks.pass(
        CheckName::Signatures,
        "the entry is signed by a certified session key".into(),
    );
    let inclusion = audit.inclusion.ok_or_else(|| {
        Stop::Failed(
            CheckName::Commitments,
            "the entry comes without its path".into(),
        )
    })?;
    let line = check_inclusion(&chain, &state, &authentic, &inclusion)
        .map_err(failed(CheckName::Commitments))?;
    checks.pass(
        CheckName::Commitments,
        format!("block {} has fixed it", line.commit().height),
    );
    if let Some(key) = state.unread() {
        return Err(Stop::Failed(
            CheckName::StateProofs,
            format!("{key} has nothing to do with the entry"),
        ));
    }
    check_request(request, &authentic, committee.scheme, checks)?;
    let mut sought = Sought::by(request);
    sought.see(authentic.signed());
    sought.line_closed(true);
    let disclosed = sought.check(request, checks)?;
    let entry = authentic.entry();
    let certified = super::vouching::Block {
        chain,
        proof: &proof,
        committee: &committee,
        root: block.into(),
    };
    let vouching = certified.vouching(cosigned, request.witness_policy.as_ref(), checks)?;
    let (verdict, summary) = conclusion(request, &authentic);
    Ok(Report {
        verdict,
        vouching: Some(vouching),
        entries: 1,
        tool_calls: entry.event.call().is_some().into(),
        earlier_entries: entry.seq,
        disclosed,
        rests_on: vec![
            format!(
                "node {}, whose identity is {}",
                entry.session.node,
                entry.identity.meaning()
            ),
            format!(
                "a committee of {validators}, signing with {}",
                committee.scheme
            ),
        ],
        ..Report::failure(summary, std::mem::take(&mut checks.0))
    })
}

fn check_request(
    request: &Request,
    authentic: &Authentic,
    certified: Scheme,
    checks: &mut Checks,
) -> Result<(), Stop> {
    let subject = authentic.entry().session.subject;
    if let Some(agent) = request.agent.filter(|agent| *agent != subject) {
        return Err(Stop::Failed(
            CheckName::Subject,
            format!("the entry is of {subject}, not {agent}"),
        ));
    }
    if request.require_hybrid && [certified, authentic.scheme()].contains(&Scheme::Classical) {
        return Err(Stop::Failed(
            CheckName::Hybrid,
            "there is no ML-DSA-65 leg on the entry, or on the block's certificate".into(),
        ));
    }
    checks.stamp(request)
}

fn conclusion(request: &Request, authentic: &Authentic) -> (Verdict, String) {
    let entry = authentic.entry();
    let what = entry.event.call().map_or("an entry".into(), |call| {
        let kind = match call.outcome {
            Outcome::Allowed {} => "an allowed",
            Outcome::Held {} => "a held",
            Outcome::Refused { .. } => "a refused",
        };
        format!("{kind} call of {}/{}", call.upstream, call.tool)
    });
    let summary = format!(
        "one entry only, and nothing about any other: {what} by {} at {}, entry {} of session {}",
        entry.session.subject,
        entry.time,
        entry.seq,
        entry.session.id()
    );
    let asks_for_more = request.root.is_some()
        || request.period != Period::default()
        || request.whole_through.is_some()
        || !request.checkpoints.is_empty()
        || request.profile.is_some();
    if asks_for_more {
        (
            Verdict::Incomplete,
            format!("authentic, but less than was asked for: {summary}"),
        )
    } else {
        (Verdict::Verified, summary)
    }
}
