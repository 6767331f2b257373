//! Payments of a root and of its agent.

use super::*;

pub fn payment(number: u64, to: Did, amount: u128) -> Action {
    Action::Pay(Payment {
        number,
        to,
        amount: Amount(amount),
        reference: format!("invoice {number}"),
    })
}

/// Gives the agent `other_node`'s key, and lets it spend 100 at once and 250 a day.
pub fn let_spend(forge: &mut Forge) {
    forge.terms = Terms {
        version: 2,
        keys: vec![forge.other_node.key()],
        spending: Some(Spending {
            per_payment: Amount(100),
            per_day: Amount(250),
        }),
        ..forge.terms.clone()
    };
    forge
        .submit(&forge.root, Action::PutTerms(vec![forge.terms.clone()]))
        .unwrap();
}

pub fn as_agent(forge: &Forge, action: Action) -> Result<(), TransactionError> {
    forge
        .apply(signed_for_agent(forge, &forge.other_node, action))
        .map(drop)
}

pub fn signed_for_agent(forge: &Forge, key: &dyn MachineSigner, action: Action) -> Transaction {
    let body = Body {
        sender: forge.terms.agent_did(),
        valid_until: Timestamp::MAX,
        action,
    };
    Transaction {
        authorization: Authorization::Root(
            key.sign_as_root(&forge.store.chain().statement(&body))
                .unwrap(),
        ),
        body,
    }
}
