//! Holds evidence against state. The RPC, the gateway's open tool and the offline verifier all
//! come here, so they cannot disagree.

mod answer;
mod audit;
mod doubt;
mod item;

pub use answer::{
    Answer, AnswerProof, AnswerProofError, CallFacts, EntryFacts, Facts, ItemAnswer, TermsFacts,
    TermsStatus, answer,
};
pub use audit::{
    AuditFault, Authentic, CommittedLine, check_line, check_session_receipt, check_signature,
};
pub use doubt::Doubt;
pub use item::{
    Document, DocumentKind, Item, ItemError, ItemKind, MAX_ITEMS, TermsItem, parse_items,
};
