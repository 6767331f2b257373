//! The witnesses that an auditor has chosen, and how many of them have to vouch.

use std::str::FromStr;

use tenzro_primitives::Timestamp;

use crate::{HeadError, KeyError, NoteKey, SignedHead};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEFINITIONS: usize = 256;
const NOBODY: &str = "none";

#[derive(Clone, Debug, Default)]
pub struct WitnessPolicy {
    logs: Vec<NoteKey>,
    /// A group comes after its members.
    parties: Vec<Party>,
    /// A place among the parties. With none, nobody has to vouch.
    quorum: Option<usize>,
}

#[derive(Clone, Debug)]
struct Party {
    name: String,
    role: Role,
    is_in_a_group: bool,
}

#[derive(Clone, Debug)]
enum Role {
    Witness(NoteKey),
    Group { needed: usize, members: Vec<usize> },
}

/// What some signed heads come to under a policy.
#[derive(Debug, PartialEq, Eq)]
pub enum Quorum {
    NotNeeded,
    Holds {
        witnesses: Vec<String>,
        since: Timestamp,
    },
    Lacks {
        silent: Vec<String>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("line {0} of the witness policy: {1}")]
    Line(usize, String),
    #[error("a witness policy has exactly one line `quorum NAME`")]
    Quorum,
    #[error("a witness policy has at most 1 MiB, and {MAX_DEFINITIONS} logs, witnesses and groups")]
    TooLarge,
}

impl WitnessPolicy {
    /// The text of a policy that asks for more than half of these witnesses. Any two such sets have a witness in common.
    pub fn text_for_majority(witnesses: &[NoteKey]) -> String {
        let is_shared = |key: &NoteKey| {
            witnesses
                .iter()
                .filter(|other| other.name() == key.name())
                .count()
                > 1
        };
        let name_of = |(place, key): (usize, &NoteKey)| match is_shared(key) {
            true => format!("{}+{}", key.name(), place + 1),
            false => key.name().into(),
        };
        let names: Vec<String> = witnesses.iter().enumerate().map(name_of).collect();
        let lines: String = names
            .iter()
            .zip(witnesses)
            .map(|(name, key)| format!("witness {name} {key}\n"))
            .collect();
        format!(
            "{lines}group majority {} {}\nquorum majority\n",
            names.len() / 2 + 1,
            names.join(" ")
        )
    }

    /// Whether one of the policy's logs has signed it, if the policy lists any.
    pub fn knows_log_of(&self, signed: &SignedHead) -> Result<bool, HeadError> {
        let mut is_known = self.logs.is_empty();
        for log in &self.logs {
            is_known |= signed.is_signed_by(log)? && log.name() == signed.head.origin;
        }
        Ok(is_known)
    }

    /// It fails if a line of one of the policy's witnesses does not hold.
    pub fn judge(&self, heads: &[SignedHead]) -> Result<Quorum, HeadError> {
        let mut since = Vec::new();
        for party in &self.parties {
            since.push(party.role.vouches_since(heads, &since)?);
        }
        let witnesses = |do_vouch: bool| {
            let is_wanted = |(party, since): &(&Party, &Option<Timestamp>)| {
                matches!(party.role, Role::Witness(_)) && since.is_some() == do_vouch
            };
            self.parties
                .iter()
                .zip(&since)
                .filter(is_wanted)
                .map(|(party, _)| party.name.clone())
                .collect()
        };
        Ok(match self.quorum.map(|place| since[place]) {
            None => Quorum::NotNeeded,
            Some(Some(since)) => Quorum::Holds {
                witnesses: witnesses(true),
                since,
            },
            Some(None) => Quorum::Lacks {
                silent: witnesses(false),
            },
        })
    }

    fn read_line(&mut self, keyword: &str, words: &[&str]) -> Result<(), String> {
        let explained = |error: KeyError| error.to_string();
        match (keyword, words) {
            ("log", [key] | [key, _]) => self.add_log(NoteKey::of_log(key).map_err(explained)?),
            ("witness", [name, key] | [name, key, _]) => {
                self.add_witness(name, NoteKey::of_witness(key).map_err(explained)?)
            }
            ("group", [name, needed, members @ ..]) => self.add_group(name, needed, members),
            ("quorum", [NOBODY]) => Ok(()),
            ("quorum", [name]) => self.place_of(name).map(|place| self.quorum = Some(place)),
            _ => Err(
                "write `witness NAME KEY`, `group NAME COUNT MEMBER…`, `quorum NAME` or `log KEY`, with plain spaces and line ends, and with comments on lines of their own"
                    .into(),
            ),
        }
    }

    fn add_log(&mut self, key: NoteKey) -> Result<(), String> {
        if self.logs.iter().any(|known| known.public() == key.public()) {
            return Err("an earlier log has the same key".into());
        }
        self.logs.push(key);
        Ok(())
    }

    fn add_witness(&mut self, name: &str, key: NoteKey) -> Result<(), String> {
        if self.parties.iter().any(
            |party| matches!(&party.role, Role::Witness(known) if known.public() == key.public()),
        ) {
            return Err("an earlier witness has the same key, and it would count twice".into());
        }
        self.define(name, Role::Witness(key))
    }

    fn add_group(&mut self, name: &str, needed: &str, names: &[&str]) -> Result<(), String> {
        let needed = match needed.to_ascii_lowercase().as_str() {
            "any" => Some(1),
            "all" => Some(names.len()),
            number => number.parse().ok().filter(|_| !number.starts_with('+')),
        };
        let needed = needed.filter(|needed| (1..=names.len()).contains(needed));
        let needed =
            needed.ok_or("a group needs `any`, `all`, or from 1 to as many members as it has")?;
        let mut members = Vec::new();
        for member in names {
            let place = self.place_of(member)?;
            if std::mem::replace(&mut self.parties[place].is_in_a_group, true) {
                return Err(format!("{member} is a member twice, and would count twice"));
            }
            members.push(place);
        }
        self.define(name, Role::Group { needed, members })
    }

    fn define(&mut self, name: &str, role: Role) -> Result<(), String> {
        if name == NOBODY || self.place_of(name).is_ok() {
            return Err(format!("the name {name} is taken"));
        }
        self.parties.push(Party {
            name: name.into(),
            role,
            is_in_a_group: false,
        });
        Ok(())
    }

    fn place_of(&self, name: &str) -> Result<usize, String> {
        self.parties
            .iter()
            .position(|party| party.name == name)
            .ok_or_else(|| format!("no earlier line defines {name}"))
    }
}

impl Role {
    /// `earlier` has the answers of the parties before this one.
    fn vouches_since(
        &self,
        heads: &[SignedHead],
        earlier: &[Option<Timestamp>],
    ) -> Result<Option<Timestamp>, HeadError> {
        match self {
            Self::Witness(key) => {
                let times = heads.iter().map(|head| head.cosigned_by(key));
                Ok(times
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter()
                    .flatten()
                    .min())
            }
            Self::Group { needed, members } => {
                let mut times: Vec<Timestamp> =
                    members.iter().filter_map(|place| earlier[*place]).collect();
                times.sort();
                Ok(times.get(needed - 1).copied())
            }
        }
    }
}

impl FromStr for WitnessPolicy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let mut policy = Self::default();
        let mut quorums = 0;
        for (number, line) in (1..).zip(text.lines()) {
            let words: Vec<&str> = line
                .split([' ', '\t'])
                .filter(|word| !word.is_empty())
                .collect();
            let Some((keyword, words)) = words
                .split_first()
                .filter(|(first, _)| !first.starts_with('#'))
            else {
                continue;
            };
            let keyword = keyword.to_ascii_lowercase();
            policy
                .read_line(&keyword, words)
                .map_err(|cause| PolicyError::Line(number, cause))?;
            quorums += usize::from(keyword == "quorum");
            if text.len() > MAX_BYTES || policy.logs.len() + policy.parties.len() > MAX_DEFINITIONS
            {
                return Err(PolicyError::TooLarge);
            }
        }
        (quorums == 1).then_some(policy).ok_or(PolicyError::Quorum)
    }
}

#[cfg(test)]
mod tests {
    use tenzro_primitives::Digest;

    use super::*;
    use crate::{LogHead, NoteSigner};

    fn witness(number: u8) -> NoteSigner {
        NoteSigner::of_witness(&format!("w{number}.example"), &[number; 32]).unwrap()
    }

    fn witnesses() -> String {
        (1..=4)
            .map(|number| format!("witness w{number} {}\n", witness(number).key))
            .collect()
    }

    /// Each witness cosigns at the second of its number.
    fn cosigned(numbers: &[u8]) -> SignedHead {
        let head = LogHead {
            origin: "log".into(),
            size: 1,
            root: Digest::ZERO,
            extension: String::new(),
        };
        let mut signed = NoteSigner::of_log("log", &[9; 32])
            .unwrap()
            .sign(head.clone());
        signed.lines.extend(numbers.iter().map(|number| {
            witness(*number).cosign(&head, Timestamp::from_millis(u64::from(*number) * 1000))
        }));
        signed.to_string().parse().unwrap()
    }

    #[test]
    fn nested_groups_vouch_since_the_time_at_which_they_had_enough() {
        let text = format!(
            "# Ours\r\n{}\tGROUP x 2 w1 w2 w3\r\n\r\ngroup both All x w4\nquorum both",
            witnesses()
        );
        let policy: WitnessPolicy = text.parse().unwrap();
        let judged = |numbers: &[u8]| policy.judge(&[cosigned(numbers)]).unwrap();
        assert_eq!(
            judged(&[1, 3, 4]),
            Quorum::Holds {
                witnesses: vec!["w1".into(), "w3".into(), "w4".into()],
                since: Timestamp::from_millis(4999)
            }
        );
        assert_eq!(
            judged(&[1, 2, 3]),
            Quorum::Lacks {
                silent: vec!["w4".into()]
            }
        );
        assert!(matches!(judged(&[1, 1, 4]), Quorum::Lacks { .. }));
    }

    #[test]
    fn a_policy_that_could_count_a_witness_twice_or_need_none_by_a_slip_is_refused() {
        let log = NoteSigner::of_log("log", &[9; 32]).unwrap().key;
        for (rest, cause) in [
            (String::new(), "exactly one"),
            ("quorum w1\nquorum none".into(), "exactly one"),
            ("quorum w9".into(), "no earlier line"),
            ("group g 2 w1 w1\nquorum g".into(), "twice"),
            ("group g any w1\ngroup h 2 g w1\nquorum h".into(), "twice"),
            ("group g 0 w1\nquorum g".into(), "from 1"),
            ("group g 2 w1\nquorum g".into(), "from 1"),
            ("group g all\nquorum g".into(), "from 1"),
            ("group none any w1\nquorum none".into(), "taken"),
            (
                format!(
                    "witness again {}\nquorum w1",
                    NoteSigner::of_witness("other", &[1; 32]).unwrap().key
                ),
                "same key",
            ),
            (
                format!("witness log {log}\nquorum w1"),
                "a witness's is needed",
            ),
        ] {
            let error = (witnesses() + &rest)
                .parse::<WitnessPolicy>()
                .unwrap_err()
                .to_string();
            assert!(error.contains(cause), "{rest}: {error}");
        }
    }
}
