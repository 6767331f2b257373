//! Puts an entry's parts together again from the members that show their commitments, salts and digests.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use tenzro_primitives::{Digest, Json};

use super::{ViewError, present};
use crate::{Confidence, Opening, Openings, Part, Salt, SelfReport, SignedEntry, Violation};

/// It has at least one part, and none twice.
#[derive(Serialize)]
pub(super) struct ByPart<T>(BTreeMap<Part, T>);

pub(super) enum Parts {
    /// Format 1 signs the digests themselves.
    Plain,
    Hidden {
        commitments: BTreeMap<Part, Digest>,
        salts: BTreeMap<Part, Salt>,
        openings: Openings,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReportView {
    action: String,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    input_hash: Option<Digest>,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    output_hash: Option<Digest>,
    #[serde(deserialize_with = "Option::deserialize")]
    model_id: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    confidence: Option<Confidence>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum ViolationView {
    Pin {
        upstream: String,
        tool: String,
        pinned: Digest,
        #[serde(deserialize_with = "Option::deserialize")]
        found: Option<Digest>,
    },
    Model(ReportView),
}

impl<T> ByPart<T> {
    pub(super) fn unless_empty(values: BTreeMap<Part, T>) -> Option<Self> {
        (!values.is_empty()).then_some(Self(values))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByPart<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = serde_with::rust::maps_duplicate_key_is_error::deserialize(deserializer)?;
        Self::unless_empty(values)
            .ok_or_else(|| D::Error::custom("an object without parts has to be left out"))
    }
}

impl Parts {
    pub(super) fn hidden(commitments: Option<ByPart<Digest>>, salts: Option<ByPart<Salt>>) -> Self {
        Self::Hidden {
            commitments: commitments.map(|parts| parts.0).unwrap_or_default(),
            salts: salts.map(|parts| parts.0).unwrap_or_default(),
            openings: Openings::new(),
        }
    }

    /// What the entry signs of a part, whose member has shown this digest.
    pub(super) fn optional(
        &mut self,
        part: Part,
        shown: Option<Digest>,
    ) -> Result<Option<Digest>, ViewError> {
        match self {
            Self::Plain => Ok(shown),
            Self::Hidden { .. } => self.open(
                part,
                shown.map(|digest| {
                    move |salt| Opening {
                        salt,
                        digest,
                        text: None,
                    }
                }),
            ),
        }
    }

    pub(super) fn required(
        &mut self,
        part: Part,
        shown: Option<Digest>,
    ) -> Result<Digest, ViewError> {
        self.optional(part, shown)?.ok_or(ViewError::Members)
    }

    /// Its member is null exactly if the entry has no such part.
    pub(super) fn nullable(
        &mut self,
        part: Part,
        shown: Option<Option<Digest>>,
    ) -> Result<Option<Digest>, ViewError> {
        let field = self.optional(part, shown.flatten())?;
        (field.is_none() == (shown == Some(None)))
            .then_some(field)
            .ok_or(ViewError::Members)
    }

    pub(super) fn with_text(
        &mut self,
        part: Part,
        shown: Option<impl Serialize>,
    ) -> Result<Option<Digest>, ViewError> {
        self.open(
            part,
            shown.map(|value| move |salt| Opening::of_text(salt, Json::of(&value).to_string())),
        )
    }

    pub(super) fn into_openings(self) -> Result<Openings, ViewError> {
        let Self::Hidden {
            commitments,
            salts,
            openings,
        } = self
        else {
            return Ok(Openings::new());
        };
        let spare = commitments.into_keys().chain(salts.into_keys()).next();
        spare.map_or(Ok(openings), |part| Err(ViewError::Part(part)))
    }

    fn open(
        &mut self,
        part: Part,
        shown: Option<impl FnOnce(Salt) -> Opening>,
    ) -> Result<Option<Digest>, ViewError> {
        let Self::Hidden {
            commitments,
            salts,
            openings,
        } = self
        else {
            return Err(ViewError::Members);
        };
        match (commitments.remove(&part), salts.remove(&part), shown) {
            (commitment, None, None) => Ok(commitment),
            (Some(commitment), Some(salt), Some(opening)) => {
                openings.insert(part, opening(salt));
                Ok(Some(commitment))
            }
            _ => Err(ViewError::Part(part)),
        }
    }
}

impl ReportView {
    pub(super) fn of(report: &SelfReport, signed: &SignedEntry) -> Self {
        Self {
            action: report.action.clone(),
            input_hash: signed.digest_of(Part::Arguments),
            output_hash: signed.digest_of(Part::Result),
            model_id: report.model_id.clone(),
            confidence: report.confidence,
        }
    }

    pub(super) fn read(self, parts: &mut Parts) -> Result<SelfReport, ViewError> {
        Ok(SelfReport {
            action: self.action,
            input_hash: parts.required(Part::Arguments, self.input_hash)?,
            output_hash: parts.required(Part::Result, self.output_hash)?,
            model_id: self.model_id,
            confidence: self.confidence,
        })
    }
}

impl ViolationView {
    pub(super) fn read(self, parts: &mut Parts) -> Result<Violation, ViewError> {
        Ok(match self {
            Self::Pin {
                upstream,
                tool,
                pinned,
                found,
            } => Violation::Pin {
                upstream,
                tool,
                pinned,
                found,
            },
            Self::Model(report) => Violation::Model(report.read(parts)?),
        })
    }
}
