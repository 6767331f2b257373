//! Well-signed tokens whose signer is, or is not, to be trusted.

use std::time::{Duration, SystemTime};

use tenzro_primitives::Timestamp;
use tenzro_timestamp::TimestampError::*;

use crate::{authority::*, draft::*};

const WITH_MIDDLE: &str = "certs = middle.pem";
const DAY: Duration = Duration::from_secs(86_400);

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn self_signed(extensions: &str) -> Authority {
    let authority = Authority::new(P256);
    authority.certify("signer", "signer", 5, &format!("{STAMPING}\n{extensions}"));
    authority
}

#[test]
fn the_extended_key_usage_must_be_critical_and_sole() {
    let authority = Authority::new(P256);
    for extensions in [
        "basicConstraints=CA:FALSE",
        "extendedKeyUsage=timeStamping",
        "extendedKeyUsage=critical,serverAuth",
        "extendedKeyUsage=critical,timeStamping,serverAuth",
    ] {
        authority.certify("signer", "root", 30, STAMPING);
        let draft = Draft::new(&authority, "");
        authority.certify("signer", "root", 30, extensions);
        let token = draft.with_current_certificate();
        assert_eq!(
            authority.verify(&token),
            Err(NotForTimestamping),
            "{extensions}"
        );
    }
}

#[test]
fn the_key_usage_must_allow_signatures() {
    let authority = Authority::new(P256);
    for (usage, error) in [
        ("digitalSignature", None),
        ("nonRepudiation", None),
        ("keyAgreement", Some(NotForSigning)),
    ] {
        let draft = Draft::new(&authority, "");
        authority.certify(
            "signer",
            "root",
            30,
            &format!("{STAMPING}\nkeyUsage={usage}"),
        );
        assert_eq!(
            authority.verify(&draft.with_current_certificate()).err(),
            error
        );
    }
}

#[test]
fn a_root_that_the_token_encloses_is_not_trusted() {
    let authority = Authority::new(P256);
    authority.key("other", P256);
    authority.certify("other", "other", 30, CA);
    let outcome = authority.verify_under(&["other"], &authority.reply("certs = root.pem"));
    assert_eq!(
        outcome,
        Err(UnknownAuthority {
            authority: "CN=signer".into()
        })
    );
}

#[test]
fn a_root_of_the_same_name_with_another_key_is_not_the_root() {
    let reply = Authority::new(P256).reply("certs = root.pem");
    assert_eq!(
        Authority::new(P256).verify(&reply),
        Err(BadCertificateSignature)
    );
}

#[test]
fn the_file_of_roots_may_supply_the_intermediate() {
    let authority = Authority::with_intermediate(P256);
    let reply = authority.reply("");
    assert_eq!(
        authority.verify(&reply),
        Err(UnknownAuthority {
            authority: "CN=signer".into()
        })
    );
    authority.verify_under(&["middle", "root"], &reply).unwrap();
}

#[test]
fn the_file_of_roots_may_supply_the_signer() {
    let authority = Authority::new(P256);
    let query = authority.openssl(&format!("ts -query -sha256 -digest {DIGEST}"));
    let reply = authority.reply_to(&query, "");
    assert_eq!(authority.verify(&reply), Err(NoSignerCertificate));
    authority.verify_under(&["signer", "root"], &reply).unwrap();
}

#[test]
fn an_intermediate_in_the_file_is_not_a_root() {
    let authority = Authority::with_intermediate(P256);
    authority.key("other", P256);
    authority.certify("other", "other", 30, CA);
    let outcome = authority.verify_under(&["signer", "middle", "other"], &authority.reply(""));
    assert_eq!(
        outcome,
        Err(UnknownAuthority {
            authority: "CN=signer".into()
        })
    );
}

#[test]
fn every_certificate_must_be_valid_at_the_time_stamped() {
    for (name, issuer, extensions) in [
        ("root", "root", CA),
        ("middle", "root", CA),
        ("signer", "middle", STAMPING),
    ] {
        let authority = Authority::with_intermediate(P256);
        authority.certify(name, issuer, 5, extensions);
        let at = |time| authority.verify(&Draft::new(&authority, WITH_MIDDLE).with_time(time));
        at(now().plus(4 * DAY)).unwrap();
        for time in [now().minus(DAY), now().plus(6 * DAY)] {
            assert_eq!(at(time), Err(OutsideValidity { time }), "{name}");
        }
    }
}

#[test]
fn an_expired_root_does_not_hide_its_renewal() {
    let authority = Authority::new(P256);
    authority.write("renewed.pem", authority.pem(&["root"]).as_bytes());
    authority.certify("root", "root", 5, CA);
    let token = Draft::new(&authority, "").with_time(now().plus(6 * DAY));
    authority
        .verify_under(&["root", "renewed"], &token)
        .unwrap();
}

#[test]
fn every_issuer_must_be_allowed_to_issue() {
    for (name, extensions) in [
        ("middle", "basicConstraints=CA:FALSE".into()),
        ("middle", format!("{CA}\nkeyUsage=digitalSignature")),
        ("middle", format!("{CA}\nextendedKeyUsage=serverAuth")),
        ("root", "basicConstraints=CA:FALSE".into()),
        ("root", STAMPING.into()),
        ("root", format!("{CA}\nkeyUsage=digitalSignature")),
        ("root", format!("{CA},pathlen:0")),
    ] {
        let authority = Authority::with_intermediate(P256);
        authority.certify(name, "root", 30, &extensions);
        let outcome = authority.verify(&authority.reply(WITH_MIDDLE));
        assert_eq!(outcome, Err(IssuerNotAllowed), "{name}: {extensions}");
    }
}

#[test]
fn a_certificate_signed_with_sha_1_is_refused() {
    let authority = Authority::new(P256);
    authority.certify_with("signer", "root", "-sha1", STAMPING);
    let outcome = authority.verify(&authority.reply(""));
    assert!(matches!(outcome, Err(BadChain { reason }) if reason.contains("SignatureAlgorithm")));
}

#[test]
fn a_self_signed_authority_is_trusted_only_when_pinned() {
    for extensions in [CA, "basicConstraints=CA:FALSE"] {
        let authority = self_signed(extensions);
        let reply = authority.reply("");
        authority.verify_under(&["root", "signer"], &reply).unwrap();
        assert_eq!(
            authority.verify(&reply),
            Err(UnknownAuthority {
                authority: "CN=signer".into()
            })
        );
        assert!(
            self_signed(extensions)
                .verify_under(&["signer"], &reply)
                .is_err()
        );
    }
}

#[test]
fn a_pinned_authority_must_still_be_valid_and_for_timestamps() {
    let authority = self_signed(CA);
    for time in [now().minus(DAY), now().plus(6 * DAY)] {
        let token = Draft::new(&authority, "").with_time(time);
        assert_eq!(
            authority.verify_under(&["signer"], &token),
            Err(OutsideValidity { time })
        );
    }
    let draft = Draft::new(&authority, "");
    authority.certify("signer", "signer", 5, CA);
    let token = draft.with_current_certificate();
    assert_eq!(
        authority.verify_under(&["signer"], &token),
        Err(NotForTimestamping)
    );
}
