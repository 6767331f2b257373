//! Entries, sessions, epoch commitments and their proofs. `docs/reference/formats.md` gives their bytes.

mod call;
mod call_bytes;
mod chain_record;
mod context;
mod entry;
mod entry_bytes;
mod entry_view;
mod event;
mod gap;
mod hidden;
mod line;
mod session;
pub mod tree;

pub use call::{
    Completion, Ending, MAX_APPROVAL_BYTES, MAX_CALL_TIME, MAX_NAME_BYTES, Outcome, Principal,
    RefusalReason, Surface, ToolCall, notice_digest,
};
pub use chain_record::{ChainHash, ChainRecord, Owner};
pub use context::{AskedCall, Context, Keeping, Kept};
pub use entry::{Entry, EntryReference, KeyNumber, Severity, SignedEntry};
pub use entry_bytes::Outline;
pub use event::{
    AdminAction, Approval, Confidence, EntryKind, Event, Grant, HOLD_TIME, Ruling, SelfReport,
    TokenAction, TokenBasis, UpstreamOutline, Violation,
};
pub use gap::{Gap, Loss, Pruning};
pub use hidden::{Opening, Openings, Part, Particulars, Payloads, Person, Salt};
pub use line::{
    AuditItem, Commit, CommitLine, Inclusion, Line, MAX_COMMIT_LINES, ReceiptSignature,
};
pub use session::{Session, SessionId};
