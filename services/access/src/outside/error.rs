//! Why a sign-in fails.

use super::jwt::JwtError;
use crate::AccessError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum SignInError {
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error("{0}")]
    Request(String),
    #[error("this node has no such grant; its metadata lists those that it has")]
    UnsupportedGrant,
    #[error("the only response_type is code")]
    UnsupportedResponse,
    #[error(
        "this node has no identity provider, so agents sign in with client credentials; see `tenzro agent client-secret`"
    )]
    NoProvider,
    #[error(
        "this node issues tokens only for itself, and for no more than the sign-in was for; behind a proxy it needs its public_url"
    )]
    Resource,
    #[error(
        "this node knows no such client; remove the server from the application, and add it again"
    )]
    UnknownClient,
    #[error("the client's secret or assertion is missing or wrong")]
    ClientProof,
    #[error("the client's assertion is refused: {0}")]
    ClientAssertion(JwtError),
    #[error("the client's metadata document is refused: {0}")]
    Document(&'static str),
    #[error("the redirect_uri is refused: {0}")]
    Redirect(&'static str),
    #[error("{0}")]
    Registration(String),
    #[error("{0}")]
    Grant(&'static str),
    #[error("the assertion is refused: {0}")]
    Assertion(JwtError),
    #[error("the subject_token is refused: {0}")]
    SubjectToken(JwtError),
    #[error("the identity provider's ID token is refused: {0}")]
    IdToken(JwtError),
    /// Who signs in is known, and may not do this.
    #[error("{0}")]
    Denied(String),
    #[error("several agents fit; name one with the scope agent:NAME, or with its DID: {0}")]
    SeveralAgents(String),
    #[error(
        "this sign-in began in another browser, or too long ago; start it again from your application"
    )]
    Ticket,
    /// Trying again later may work.
    #[error("{0}")]
    Unavailable(String),
}

impl SignInError {
    /// As OAuth's token endpoint calls it.
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::Request(_)
            | Self::SubjectToken(_)
            | Self::Ticket
            | Self::Access(AccessError::BadRequest(_)) => "invalid_request",
            Self::UnsupportedGrant => "unsupported_grant_type",
            Self::UnsupportedResponse | Self::NoProvider => "unsupported_response_type",
            Self::Resource => "invalid_target",
            Self::UnknownClient
            | Self::ClientProof
            | Self::ClientAssertion(_)
            | Self::Document(_)
            | Self::Access(
                AccessError::Invalid
                | AccessError::Expired
                | AccessError::Revoked
                | AccessError::UnknownAgent(_),
            ) => "invalid_client",
            Self::Redirect(_) => "invalid_redirect_uri",
            Self::Registration(_) => "invalid_client_metadata",
            Self::Grant(_) | Self::Assertion(_) | Self::IdToken(_) | Self::Denied(_) => {
                "invalid_grant"
            }
            Self::SeveralAgents(_) => "invalid_scope",
            Self::Access(AccessError::Proof(_)) => "invalid_dpop_proof",
            Self::Access(AccessError::OutsideTerms(_) | AccessError::ForeignRoot(_)) => {
                "unauthorized_client"
            }
            Self::Access(_) | Self::Unavailable(_) => UNAVAILABLE,
        }
    }

    pub(crate) fn may_pass(&self) -> bool {
        self.code() == UNAVAILABLE
    }
}

const UNAVAILABLE: &str = "temporarily_unavailable";

impl From<tenzro_store::StoreError> for SignInError {
    fn from(error: tenzro_store::StoreError) -> Self {
        Self::Access(error.into())
    }
}
