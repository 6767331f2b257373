//! The code that each failure travels under.

use tenzro_access::{AccessError, PolicyError};
use tenzro_consensus::SubmitError;
use tenzro_evidence::ScopeError;
use tenzro_export::ExportError;
use tenzro_identity::IdentityError;
use tenzro_recorder::RecorderError;
use tenzro_runtime::{MoneyError, TransactionError, state::StateError};
use tenzro_store::StoreError;

use crate::RpcError;

macro_rules! codes {
    ($($error:ty { $($cause:pat => $code:ident,)* })*) => {
        $(impl From<$error> for RpcError {
            fn from(error: $error) -> Self {
                let code = match &error {
                    $($cause => Self::$code,)*
                };
                Self::new(code, error)
            }
        })*
    };
}

codes! {
    ScopeError { _ => BAD_PARAMS, }

    IdentityError { _ => NOT_COMPLETED, }
    PolicyError { _ => BAD_PARAMS, }
    RecorderError { _ => NOT_COMPLETED, }
    StateError { _ => NOT_COMPLETED, }
    StoreError { _ => NOT_COMPLETED, }
    ExportError {
        ExportError::UnknownAgent(_) | ExportError::UnknownSequence | ExportError::StatePruned(_) => NOT_FOUND,
        ExportError::TooYoung(_) | ExportError::BadQuestion(_) => BAD_PARAMS,
        ExportError::TooManyRecords { .. } | ExportError::Busy(_) => OVER_LIMIT,
        _ => NOT_COMPLETED,
    }
    SubmitError {
        SubmitError::Full => OVER_LIMIT,
        SubmitError::Refused(TransactionError::Money(MoneyError::Halted(_) | MoneyError::Terms(_) | MoneyError::MayNotSpend | MoneyError::PerPayment(_) | MoneyError::PerDay(_) | MoneyError::FeePerDay { .. })) => OUTSIDE_TERMS,
        _ => NOT_COMPLETED,
    }
    AccessError {
        AccessError::UnknownAgent(_) | AccessError::UnknownHold | AccessError::UnknownPerson | AccessError::UnknownApiKey | AccessError::UnknownToken(_) | AccessError::NeverServed(_) => NOT_FOUND,
        AccessError::OutsideTerms(_) => OUTSIDE_TERMS,
        AccessError::BadRequest(_) | AccessError::SeveralPeople(_) => BAD_PARAMS,
        AccessError::Busy | AccessError::DiskShareUsed => OVER_LIMIT,
        AccessError::RuledAlready | AccessError::LegalHold(_) | AccessError::Stale | AccessError::Replayed => NOT_COMPLETED,
        AccessError::NotReplicated(_) | AccessError::MemberAbsent(_) | AccessError::Elsewhere(_) => NOT_COMPLETED,
        AccessError::Secret | AccessError::Recipient | AccessError::Recorder(_) | AccessError::Storage(_) => NOT_COMPLETED,
        _ => NOT_YOURS,
    }
}
