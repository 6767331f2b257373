//! Reads a person's address and groups from a provider's claims.

use serde_json::{Map, Value};
use tenzro_audit::Person;
use tenzro_store::Vouched;

use super::{error::SignInError, jwt::texts, settings::Oidc};

const MAX_GROUPS: usize = 2048;
const MAX_ADDRESS_BYTES: usize = 320;

impl Oidc {
    pub(crate) fn groups_claim(&self) -> &str {
        self.groups_claim.as_deref().unwrap_or("groups")
    }

    /// A list of groups that is not whole could get someone past a `forbid`, so it is an error.
    /// Many providers leave an empty list out, so `absent_means_none` says whether these claims would have had one.
    pub(crate) fn vouched(
        &self,
        subject: String,
        claims: &Map<String, Value>,
        absent_means_none: bool,
    ) -> Result<Vouched, SignInError> {
        let mut groups: Vec<String> = texts(claims.get(self.groups_claim()))
            .map(String::from)
            .collect();
        let are_elsewhere = claims
            .get("_claim_names")
            .is_some_and(|names| names.get(self.groups_claim()).is_some());
        if are_elsewhere || groups.len() > MAX_GROUPS {
            return Err(SignInError::Denied(
                "you are in too many groups for the identity provider to list; its administrator can have it send only those that are assigned to this application".into()));
        }
        groups.sort();
        // The second claim is Microsoft Entra's. Amazon Cognito writes the first as text.
        let is_verified = ["email_verified", "xms_edov"]
            .iter()
            .filter_map(|claim| claims.get(*claim))
            .any(|flag| *flag == true || *flag == "true");
        let email = claims
            .get("email")
            .and_then(Value::as_str)
            .filter(|address| is_verified && address.len() <= MAX_ADDRESS_BYTES);
        Ok(Vouched {
            person: Person {
                issuer: self.issuer.clone(),
                subject,
            },
            email: email.map(str::to_ascii_lowercase),
            groups,
            are_groups_known: absent_means_none || claims.contains_key(self.groups_claim()),
        })
    }
}
