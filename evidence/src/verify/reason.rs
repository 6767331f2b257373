//! Why a file has failed, in an auditor's words.

use crate::CheckName;

pub(super) fn of(check: CheckName, detail: &str) -> String {
    match check {
        CheckName::Format => "This file is damaged, or was changed after its export.".into(),
        CheckName::Anchor => format!("{}. Check the anchor.", crate::page::sentence(detail).trim_end_matches('.')),
        CheckName::Certificate => "The validators of your anchor's chain have not signed this. Check the anchor; if that is right, the file was changed.".into(),
        CheckName::Subject => "This is not about what you asked for, or a part of it was added or taken out.".into(),
        CheckName::Witnesses => "The witnesses that you trust are not shown to have seen this history. They may have been down at the export, or it may be a rewritten one.".into(),
        CheckName::Hybrid => "You asked for post-quantum signatures, and some are missing.".into(),
        CheckName::KeyCompromise => "Some of these records were signed with a key that is declared stolen.".into(),
        CheckName::Checkpoint => "This does not continue the checkpoint that you have kept.".into(),
        CheckName::Profile => "The profile was changed, or belongs to another pack.".into(),
        CheckName::Disclosure => "The disclosure was changed, or belongs to other records.".into(),
        CheckName::Timestamp => "It has no valid timestamp of the authority that you trust.".into(),
        _ => "This pack was changed: it is not what the node signed and the chain fixed.".into(),
    }
}
