//! Holds evidence against state. The RPC, the gateway's open tool and the offline verifier all
//! come here, so they cannot disagree.

mod answer;
mod audit;
mod doubt;
mod facts;
mod item;

pub(crate) use answer::answer_item;
pub use answer::{Answer, AnswerProof, AnswerProofError, ItemAnswer, answer};
pub use audit::{
    AuditFault, Authentic, CommittedLine, check_inclusion, check_line, check_session_receipt,
    check_signature,
};
pub use doubt::Doubt;
pub use facts::{
    CallFacts, EntryFacts, Facts, ProofFacts, ReadingFacts, ReportFacts, TermsFacts, TermsStatus,
};
pub use item::{
    Document, DocumentKind, FinalityProof, Item, ItemError, ItemKind, MAX_ITEMS, Settlement,
    TermsItem, parse_items,
};
