//! What a person signs. The node drafts it, the passkey signs the draft's statement, and the node passes both on.

use std::time::Duration;

use axum::{Json, extract::State};
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_access::Role;
use tenzro_audit::{Approval, EntryReference, HOLD_TIME, Ruling};
use tenzro_primitives::{Assertion, Did, Digest, Height, RootSignature};
use tenzro_requests::{IssuedToken, Pass, Right, SignedTokenRequest, TokenRequest};
use tenzro_rpc::RpcError;
use tenzro_runtime::{
    Action, Authorization, Body, HaltKind, Transaction,
    state::{State as _, keys},
};

use crate::{Answer, Console, Shared, bad, from_hex, sign_in::Visitor, to_hex};

pub(crate) const SIGNATURE_LIFE: Duration = Duration::from_secs(600);
const ORDER_LIFE: Duration = Duration::from_secs(120);
const GRANT_LIFE: Duration = Duration::from_secs(15 * 60);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Act {
    SetTerms(super::terms::TermsForm),
    Quarantine {
        agent_did: Did,
    },
    LiftQuarantine {
        agent_did: Did,
    },
    /// A pass, with which the page gives the node one order.
    Order {},
    AddPasskey {
        code: String,
    },
    DropPasskey {
        id: Digest,
    },
    Rule {
        reference: Digest,
        granted: bool,
    },
    Token {
        agent_did: Did,
        expires_in: u64,
    },
}

#[derive(Encode, Decode)]
enum Draft {
    /// With the agent that it is about, if any.
    Transaction(Box<Body>, Option<Did>),
    Pass(Pass),
    Ruling(Ruling),
    Token(TokenRequest),
}

#[derive(Deserialize)]
pub(crate) struct Signed {
    draft: String,
    #[serde(with = "const_hex::serde::no_prefix")]
    credential_id: Vec<u8>,
    assertion: Assertion,
}

#[derive(Serialize)]
pub(crate) struct Drafted {
    draft: String,
    challenge: Digest,
    what: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Performed {
    OnChain {
        agent_did: Option<Did>,
        height: Height,
    },
    Pass {
        pass: String,
    },
    Ruled(Option<EntryReference>),
    Token(IssuedToken),
}

pub(crate) async fn draft(
    State(console): Shared,
    person: Visitor,
    Json(act): Json<Act>,
) -> Answer<Drafted> {
    let is_ruling = matches!(act, Act::Rule { .. });
    person.check_role(if is_ruling {
        Role::Approver
    } else {
        Role::Operator
    })?;
    let signer = person
        .signer
        .filter(|signer| is_ruling || *signer == person.root);
    let signer =
        signer.ok_or_else(|| bad("this has to be signed with a passkey of the agent's root"))?;
    let (draft, what) = console.draft(person.root, signer, act).await?;
    let chain = console.store.chain();
    let statement = match &draft {
        Draft::Transaction(body, _) => chain.statement(&**body),
        Draft::Ruling(ruling) => chain.statement(ruling),
        Draft::Pass(pass) => chain.statement(pass),
        Draft::Token(request) => chain.statement(request),
    };
    Ok(Json(Drafted {
        draft: to_hex(&draft),
        challenge: statement.digest(),
        what,
    }))
}

pub(crate) async fn perform(
    State(console): Shared,
    person: Visitor,
    Json(signed): Json<Signed>,
) -> Answer<Performed> {
    let passkey = person
        .passkeys(&console)?
        .into_iter()
        .find(|passkey| passkey.credential_id == signed.credential_id);
    let signature = RootSignature::Passkey {
        passkey: passkey.ok_or_else(|| bad("that passkey is not one of this root's"))?,
        assertion: signed.assertion,
    };
    let draft = from_hex(&signed.draft).ok_or_else(|| bad("this is no draft of this node"))?;
    person.check_role(if matches!(draft, Draft::Ruling(_)) {
        Role::Approver
    } else {
        Role::Operator
    })?;
    tenzro_rpc::server::to_the_end(async move { console.perform(draft, signature).await })
        .await
        .map(Json)
}

impl Console {
    /// With the same in words.
    async fn draft(&self, root: Did, signer: Did, act: Act) -> Result<(Draft, String), RpcError> {
        let now = self.clock.now();
        Ok(match act {
            Act::SetTerms(form) => {
                let terms = self.terms_from(root, form).await?;
                let what = format!(
                    "Set version {} of the Terms of {}.",
                    terms.version, terms.name
                );
                (
                    self.transaction(root, Some(terms.agent_did()), Action::PutTerms(vec![terms])),
                    what,
                )
            }
            Act::Quarantine { agent_did } => {
                self.halt(root, agent_did, HaltKind::Quarantine, "Quarantine")?
            }
            Act::LiftQuarantine { agent_did } => self.halt(
                root,
                agent_did,
                HaltKind::LiftQuarantine,
                "Lift the quarantine of",
            )?,
            Act::Order {} => {
                let pass = Pass {
                    holder: root,
                    node: self.access.setup.name(),
                    right: Right::Operate,
                    expires_at: now.plus(ORDER_LIFE),
                };
                (Draft::Pass(pass), "Give this node an order.".into())
            }
            Act::AddPasskey { code } => {
                let passkey = crate::parse_passkey_code(&code).map_err(bad)?;
                (
                    self.transaction(root, None, Action::AddPasskey(passkey)),
                    "Add a passkey to your root.".into(),
                )
            }
            Act::DropPasskey { id } => (
                self.transaction(root, None, Action::DropPasskey(id)),
                "Drop a passkey, for good.".into(),
            ),
            Act::Rule { reference, granted } => {
                let (held, arguments) = self.held_call(root, reference)?;
                if self.ruling_on(&held)?.is_some() {
                    return Err(tenzro_access::AccessError::RuledAlready.into());
                }
                if arguments.is_none() && granted {
                    return Err(bad(
                        "the node has forgotten the call's arguments; grant it with `tenzro approval grant --arguments`",
                    ));
                }
                let (life, what) = if granted {
                    (GRANT_LIFE, "Grant this call, once and within 15 minutes.")
                } else {
                    (HOLD_TIME, "Deny this call.")
                };
                (
                    Draft::Ruling(Ruling {
                        held: reference,
                        approver: signer,
                        granted,
                        expires_at: now.plus(life),
                    }),
                    what.into(),
                )
            }
            Act::Token {
                agent_did,
                expires_in,
            } => {
                let name = self.terms_under(root, agent_did)?.name;
                let nonce = Digest::from_bytes(tenzro_identity::random_bytes()?);
                let request = TokenRequest {
                    agent_did,
                    node: self.access.setup.name(),
                    client_secret: false,
                    expires_in,
                    time: now,
                    nonce,
                };
                (
                    Draft::Token(request),
                    format!("Give {name} an access token."),
                )
            }
        })
    }

    fn halt(
        &self,
        root: Did,
        agent: Did,
        kind: HaltKind,
        verb: &str,
    ) -> Result<(Draft, String), RpcError> {
        let name = self.terms_under(root, agent)?.name;
        let number = self
            .store
            .latest_state()
            .require(keys::Lists { subject: agent })?
            .halts;
        Ok((
            self.transaction(
                root,
                Some(agent),
                Action::Halt {
                    agent,
                    number,
                    kind,
                },
            ),
            format!("{verb} {name} on every node."),
        ))
    }

    fn transaction(&self, sender: Did, agent: Option<Did>, action: Action) -> Draft {
        Draft::Transaction(
            Box::new(Body {
                sender,
                valid_until: self.clock.now().plus(SIGNATURE_LIFE),
                action,
            }),
            agent,
        )
    }

    async fn perform(&self, draft: Draft, signature: RootSignature) -> Result<Performed, RpcError> {
        Ok(match draft {
            Draft::Transaction(body, agent)
                if matches!(
                    body.action,
                    Action::PutTerms(_)
                        | Action::Halt { .. }
                        | Action::AddPasskey(_)
                        | Action::DropPasskey(_)
                ) =>
            {
                let applied = self
                    .chain
                    .submit(Transaction {
                        body: *body,
                        authorization: Authorization::Root(signature),
                    })
                    .await?;
                Performed::OnChain {
                    agent_did: agent,
                    height: applied.height,
                }
            }
            Draft::Pass(pass) => Performed::Pass {
                pass: pass.with_signature(&signature),
            },
            Draft::Transaction(..) => return Err(bad("this is no draft of this node")),
            Draft::Ruling(ruling) => Performed::Ruled(
                self.access
                    .approvals
                    .rule(Approval { ruling, signature })
                    .await?
                    .map(|entry| entry.reference()),
            ),
            Draft::Token(request) => Performed::Token(
                self.access
                    .issuer
                    .serve_token_request(&SignedTokenRequest { request, signature })
                    .await?,
            ),
        })
    }
}
