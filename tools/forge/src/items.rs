//! Entries as items of evidence, and escrows that wait for them.

use std::time::Duration;

use tenzro_runtime::{check::Item, state::EscrowStatus};

use super::*;

/// The reason that `tenzro_verifyEvidence` gives against an item.
pub const HOUR: Duration = Duration::from_secs(3600);

pub fn open_offer(
    forge: &Forge,
    payer: &dyn MachineSigner,
    offer: Offer,
) -> Result<Digest, TransactionError> {
    let id = offer.id(&forge.store.chain(), payer.did());
    forge
        .submit(payer, Action::OpenEscrow(Box::new(offer)))
        .map(|_| id)
}

pub fn live_reason(forge: &Forge, item: AuditItem) -> Option<String> {
    forge.check(Item::Audit(Box::new(item))).reason
}

pub fn item(forge: &Forge, seq: u64) -> AuditItem {
    tenzro_export::audit_item(&forge.store, forge.session().id(), seq)
        .unwrap()
        .unwrap()
}

pub fn offer(forge: &Forge, payee: Payee, condition: Condition) -> Offer {
    let now = forge.clock.now();
    Offer {
        number: now.as_millis(),
        amount: Amount(90),
        reference: "order".into(),
        description: String::new(),
        payee,
        condition,
        expires_at: now.plus(HOUR),
    }
}

pub fn open(forge: &Forge, payee: Payee, condition: Condition) -> Result<Digest, TransactionError> {
    open_offer(forge, &forge.root, offer(forge, payee, condition))
}

/// Whom it paid, or why not.
pub fn claim(forge: &Forge, escrow_id: Digest, evidence: Item) -> String {
    match (
        forge.submit(
            &forge.root,
            Action::ReleaseEscrow {
                escrow_id,
                evidence,
            },
        ),
        forge.get(keys::Escrow { escrow_id }).status,
    ) {
        (Ok(_), EscrowStatus::Released { payee, .. }) => format!("paid to {payee}"),
        (outcome, _) => outcome.unwrap_err().to_string(),
    }
}
