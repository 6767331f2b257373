//! The console's routes on a node for real use, with assertions that no browser would make.

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    rsa,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Assertion, Digest, RootSignature, Timestamp};
use tenzro_runtime::{Action, Authorization, Body, Transaction};

use crate::harness::*;

const SITE: &str = "evidence.example";

pub enum Authenticator {
    Es256(EcdsaKeyPair),
    Rs256(rsa::KeyPair),
}

impl Authenticator {
    pub fn new() -> Self {
        Self::Es256(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap())
    }

    pub fn public_key(&self) -> Vec<u8> {
        match self {
            Self::Es256(pair) => pair.public_key().as_der().unwrap().as_ref().into(),
            Self::Rs256(pair) => pair.public_key().as_der().unwrap().as_ref().into(),
        }
    }

    fn sign(&self, message: &[u8]) -> Vec<u8> {
        let random = SystemRandom::new();
        match self {
            Self::Es256(pair) => pair.sign(&random, message).unwrap().as_ref().into(),
            Self::Rs256(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, message, &mut signature)
                    .unwrap();
                signature
            }
        }
    }

    fn assert(&self, site: &str, challenge: &Value) -> Assertion {
        let challenge =
            BASE64_URL_SAFE_NO_PAD.encode(const_hex::decode(challenge.as_str().unwrap()).unwrap());
        let client = json!({"type": "webauthn.get", "challenge": challenge, "origin": format!("https://{site}")}).to_string();
        let authenticator_data = [
            &Digest::of(site.as_bytes()).as_bytes()[..],
            &[5, 0, 0, 0, 0],
        ]
        .concat();
        let signed = [
            &authenticator_data[..],
            Digest::of(client.as_bytes()).as_bytes(),
        ]
        .concat();
        Assertion {
            authenticator_data,
            client_data_json: client.into(),
            signature: self.sign(&signed),
        }
    }

    async fn code(&self, node: &Node) -> Value {
        let created =
            json!({"credential_id": "01", "public_key": const_hex::encode(self.public_key())});
        visitor(node, "")
            .post("/console/api/passkey-code", created)
            .await
            .1
    }

    async fn credentials(&self, node: &Node, site: &str) -> Value {
        let asked = visitor(node, "").get("/console/api/challenge").await;
        json!({"ticket": asked["ticket"], "credential_id": "01", "assertion": self.assert(site, &asked["challenge"])})
    }

    async fn sign_in(&self, node: &Node) -> Api {
        let (status, answer) = begin(node, self.credentials(node, SITE).await).await;
        assert_eq!(status, 200, "{answer}");
        visitor(node, answer["token"].as_str().unwrap())
    }

    async fn act(&self, session: &Api, act: Value) -> (u16, Value) {
        let (status, draft) = session.post("/console/api/drafts", act).await;
        if status != 200 {
            return (status, draft);
        }
        session.post("/console/api/acts", json!({"draft": draft["draft"], "credential_id": "01", "assertion": self.assert(SITE, &draft["challenge"])})).await
    }
}

fn visitor(node: &Node, token: &str) -> Api {
    Api {
        url: node.url.clone(),
        key: token.into(),
    }
}

async fn begin(node: &Node, credentials: Value) -> (u16, Value) {
    visitor(node, "")
        .post("/console/api/session", credentials)
        .await
}

fn behind_a_proxy() -> Node {
    let node = Node::init("");
    node.configure(&format!("public_url = 'https://{SITE}'"));
    node.started()
}

#[tokio::test]
async fn a_machine_root_adds_a_passkey_which_signs_in_once_an_assertion_and_ends_with_its_session()
{
    let node = behind_a_proxy();
    let phone = Authenticator::new();
    let agent = node.agent("a", "* --needs-approval echo");
    assert_has(
        begin(&node, phone.credentials(&node, SITE).await).await.1,
        "belongs to no root",
    );
    let added = node.json(&format!(
        "root add-passkey --code {}",
        phone.code(&node).await["code"].as_str().unwrap()
    ));
    assert_eq!(
        begin(&node, phone.credentials(&node, "evil.example").await)
            .await
            .0,
        403
    );
    assert_eq!(
        begin(&node, Authenticator::new().credentials(&node, SITE).await)
            .await
            .0,
        403
    );
    let credentials = phone.credentials(&node, SITE).await;
    assert_eq!(begin(&node, credentials.clone()).await.0, 200);
    assert_has(begin(&node, credentials).await.1, "served already");

    let session = phone.sign_in(&node).await;
    let mcp = node.mcp(&agent);
    let reference = mcp.held("echo", &json!({})).await;
    assert_has(phone.act(&session, json!({"set_terms": {"name": "b", "replaces": 0, "approvers": [], "models": [], "force": false, "allow": ["*"], "needs_approval": ["mock__echo"]}})).await.1, "how clients list the tool");
    let grant = json!({"rule": {"reference": reference, "granted": true}});
    assert_eq!(
        Authenticator::new().act(&session, grant.clone()).await.0,
        403
    );
    assert_eq!(phone.act(&session, grant).await.0, 200);
    mcp.outcome_with("echo", &json!({}), &reference).await;
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    assert_eq!(
        session
            .post(
                "/console/api/passkey",
                json!({"credential_id": "02", "public_key": "04".repeat(65)})
            )
            .await
            .0,
        403
    );
    for (origin, status) in [
        (format!("https://{SITE}"), 200),
        ("https://evil.example".into(), 403),
    ] {
        let request = http()
            .get(format!("{}/console/api/me", node.url))
            .bearer_auth(&session.key)
            .header("origin", origin);
        assert_eq!(request.send().await.unwrap().status(), status);
    }

    node.json(&format!(
        "root drop-passkey {}",
        added["passkeys"][0].as_str().unwrap()
    ));
    assert_eq!(
        (
            session.bytes("/console/api/me").await.0,
            session.bytes("/v1/forensics/packages").await.0
        ),
        (401, 401)
    );
    assert_eq!(
        begin(&node, phone.credentials(&node, SITE).await).await.0,
        403
    );
}

#[tokio::test]
async fn an_approver_whose_root_is_not_served_sees_the_queue_and_nothing_else() {
    let node = behind_a_proxy();
    let phone = Authenticator::new();
    let agent = node.applied(
        "a",
        &format!(
            "allow = ['*']\nneeds_approval = ['echo']\napprovers = [{}]",
            phone.code(&node).await["root_did"]
        ),
    );
    let reference = node
        .mcp(&agent)
        .held("echo", &json!({"n": 9007199254740993_u64}))
        .await;
    let session = phone.sign_in(&node).await;
    assert_eq!(
        session
            .get(&format!("/console/api/approvals/{reference}"))
            .await["arguments"],
        r#"{"n":9007199254740993}"#
    );
    for path in [
        "/console/api/timeline",
        "/console/api/overview",
        &format!("/console/api/agents/{}", agent.did),
        "/v1/forensics/verify",
    ] {
        assert_eq!(session.bytes(path).await.0, 403, "{path}");
    }
    assert_eq!(
        phone
            .act(&session, json!({"quarantine": {"agent_did": agent.did}}))
            .await
            .0,
        404
    );
    assert_eq!(
        phone
            .act(
                &session,
                json!({"rule": {"reference": reference, "granted": false}})
            )
            .await
            .0,
        200
    );
}

#[tokio::test]
async fn a_root_that_lists_anothers_passkey_does_not_take_over_their_sign_in() {
    let mut node = Node::init("");
    let phone = Authenticator::new();
    node.configure(&format!("public_url = 'https://{SITE}'"));
    node.start();
    let code = phone.code(&node).await;
    node.configure(&format!("roots = [{}]", code["root_did"]));
    node.restart();
    node.json(&format!(
        "root add-passkey --code {}",
        code["code"].as_str().unwrap()
    ));
    let mut credentials = phone.credentials(&node, SITE).await;
    assert_eq!(
        begin(&node, credentials.clone()).await.1["choose"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    credentials["root_did"] = code["root_did"].clone();
    let token = begin(&node, credentials).await.1["token"].take();
    assert_eq!(
        visitor(&node, token.as_str().unwrap())
            .get("/console/api/me")
            .await["root_did"],
        code["root_did"]
    );
}

#[tokio::test]
async fn a_nodes_identity_hands_none_of_its_powers_to_a_passkey() {
    let node = behind_a_proxy();
    let phone = Authenticator::new();
    let identity = SoftwareKey::load(&node.path("data/keys/identity.key")).unwrap();
    let chain = node.genesis().anchor().chain();
    let passkey =
        tenzro_primitives::Passkey::of_public_key(SITE.into(), vec![1], &phone.public_key())
            .unwrap();
    node.json("governance propose fee-per-byte 0");
    node.submit(
        &identity
            .transaction(&chain, Action::AddPasskey(passkey.clone()), Timestamp::MAX)
            .unwrap(),
    )
    .await;
    let body = Body {
        sender: identity.did(),
        valid_until: Timestamp::MAX,
        action: Action::RetireNode,
    };
    let assertion = phone.assert(SITE, &json!(chain.statement(&body).digest()));
    let transaction = Transaction {
        body,
        authorization: Authorization::Root(RootSignature::Passkey { passkey, assertion }),
    };
    let hex = const_hex::encode(parity_scale_codec::Encode::encode(&transaction));
    assert_has(
        node.rpc_error("tenzro_submitTransaction", json!({"transaction": hex}))
            .await,
        &tenzro_runtime::TransactionError::WrongKindOfKey.to_string(),
    );
}

#[tokio::test]
async fn the_timeline_pages_through_every_entry_once_and_the_chart_counts_the_calls() {
    let node = Node::dev();
    let agent = node.agent("a", "echo");
    let quiet = node.agent("quiet", "echo");
    for tool in ["echo", "exit", "echo"] {
        node.mcp(&agent).call(tool, json!({})).await;
    }
    node.fill(&agent, 120).await;
    let link = node.banner["console"]
        .as_str()
        .unwrap()
        .split_once("link=")
        .unwrap()
        .1;
    assert_eq!(visitor(&node, link).bytes("/console/api/me").await.0, 401);
    let session = visitor(
        &node,
        begin(&node, json!({"link": link})).await.1["token"]
            .as_str()
            .unwrap(),
    );
    let mut seqs = Vec::new();
    let mut before = Some(String::new());
    while let Some(cursor) = before {
        let page = session
            .get(&format!(
                "/console/api/timeline?agent={}{cursor}",
                agent.did
            ))
            .await;
        seqs.extend(
            page["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["entry"]["seq"].as_u64().unwrap()),
        );
        before = page["next"].as_str().map(|next| format!("&before={next}"));
    }
    assert_eq!(seqs, (0..124).rev().collect::<Vec<_>>());
    for (filter, count) in [
        ("class=refused", 1),
        ("tool=MOCK/EC", 2),
        (&format!("agent={}", quiet.did), 1),
        ("to=2020-01-01", 0),
        ("from=2999-01-01", 0),
    ] {
        assert_eq!(
            session
                .get(&format!("/console/api/timeline?{filter}"))
                .await["rows"]
                .as_array()
                .unwrap()
                .len(),
            count,
            "{filter}"
        );
    }
    let activity = session.get("/console/api/overview?range=hour").await["activity"].take();
    let sum = |class: &str| {
        activity["buckets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|bucket| bucket[class].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(["allowed", "refused", "held"].map(sum), [2, 1, 0]);
}

#[tokio::test]
async fn an_authenticator_that_has_only_rs256_signs_in_and_approves_into_a_verified_pack() {
    let node = behind_a_proxy();
    let laptop = Authenticator::Rs256(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap());
    let agent = node.agent("a", "* --needs-approval echo");
    node.json(&format!(
        "root add-passkey --code {}",
        laptop.code(&node).await["code"].as_str().unwrap()
    ));
    let session = laptop.sign_in(&node).await;
    let mcp = node.mcp(&agent);
    let reference = mcp.held("echo", &json!({})).await;
    assert_eq!(
        laptop
            .act(
                &session,
                json!({"rule": {"reference": reference, "granted": true}})
            )
            .await
            .0,
        200
    );
    assert_eq!(
        mcp.outcome_with("echo", &json!({}), &reference).await,
        "allowed"
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test]
async fn a_new_root_with_an_rsa_passkey_signs_in_with_the_key_that_its_browser_kept() {
    let mut node = behind_a_proxy();
    let laptop = Authenticator::Rs256(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap());
    node.configure(&format!(
        "roots = [{}]",
        laptop.code(&node).await["root_did"]
    ));
    node.restart();
    let mut credentials = laptop.credentials(&node, SITE).await;
    credentials["public_key"] = json!(const_hex::encode(laptop.public_key()));
    assert_eq!(begin(&node, credentials).await.0, 200);
}
