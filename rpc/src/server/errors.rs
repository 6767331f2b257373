//! The code that each failure travels under.

use tenzro_access::{PassRefusal, TokenError};
use tenzro_consensus::SubmitError;
use tenzro_export::ExportError;
use tenzro_identity::IdentityError;
use tenzro_recorder::RecorderError;
use tenzro_runtime::{check::ItemError, state::StateError};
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
    ItemError { _ => BAD_PARAMS, }
    IdentityError { _ => NOT_COMPLETED, }
    PassRefusal { _ => NOT_YOURS, }
    RecorderError { _ => NOT_COMPLETED, }
    StateError { _ => NOT_COMPLETED, }
    StoreError { _ => NOT_COMPLETED, }
    ExportError {
        ExportError::UnknownAgent(_) => NOT_FOUND,
        _ => NOT_COMPLETED,
    }
    SubmitError {
        SubmitError::Full => OVER_LIMIT,
        _ => NOT_COMPLETED,
    }
    TokenError {
        TokenError::UnknownAgent(_) => NOT_FOUND,
        TokenError::NotTheRoot | TokenError::ForeignRoot(_) => NOT_YOURS,
        TokenError::AnotherNode => OUTSIDE_TERMS,
        TokenError::Life => BAD_PARAMS,
        TokenError::Busy => OVER_LIMIT,
        _ => NOT_COMPLETED,
    }
}
