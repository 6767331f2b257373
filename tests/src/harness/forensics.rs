//! The forensics API, as a compliance team's scripts use it.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{Agent, Node, binary, http};

pub struct Api {
    pub url: String,
    pub key: String,
}

impl Node {
    /// With a new key of the root in this data directory.
    pub fn api_of(&self, data_dir: &str) -> Api {
        let key = self.json(&format!("access api-key --data-dir {data_dir}"))["api_key"].take();
        Api {
            url: self.url.clone(),
            key: key.as_str().unwrap().into(),
        }
    }

    pub fn api(&self) -> Api {
        self.api_of("data")
    }

    /// A second funded root in the directory `other`, and an agent of it.
    pub fn other_tenant(&self) -> Agent {
        let root = self.json("account --data-dir other")["root_did"].take();
        self.json(&format!(
            "pay --to {} --amount 1000000",
            root.as_str().unwrap()
        ));
        let did = self.json("agent create theirs --allow * --data-dir other")["agent_did"]
            .as_str()
            .unwrap()
            .to_owned();
        let token = self.json(&format!("agent token {did} --data-dir other"))["access_token"]
            .as_str()
            .unwrap()
            .into();
        Agent { did, token }
    }

    /// Has the agent report this many things of itself, quickly.
    pub async fn fill(&self, agent: &Agent, entries: usize) {
        let params = json!({"kind": "telemetry", "action": "a", "input_hash": "00".repeat(32), "output_hash": "11".repeat(32)});
        let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tenzro_recordAuditEntry", "params": params});
        let caller = super::Mcp {
            url: self.url.clone(),
            token: Some(agent.token.clone()),
        };
        let calls: Vec<Value> = (0..entries).map(call).collect();
        let batches = calls.chunks(32).map(async |batch| {
            let reply = caller
                .request(json!(batch))
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap();
            assert!(!reply.contains("error"), "{reply}");
        });
        futures::StreamExt::count(futures::StreamExt::buffer_unordered(
            futures::stream::iter(batches),
            8,
        ))
        .await;
    }

    /// The exit code and the report of `tenzro-verify`, in the node's directory. The line is split at spaces.
    pub fn run_verifier(&self, line: &str) -> (i32, Value) {
        let output = Command::new(binary("tenzro-verify"))
            .args(line.split(' '))
            .arg("--json")
            .current_dir(self.path(""))
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            serde_json::from_slice(&output.stdout)
                .unwrap_or(json!(String::from_utf8_lossy(&output.stderr))),
        )
    }

    /// The checks that a package fails under the key in `node.pub`. Both verifiers have to name the same.
    #[track_caller]
    pub fn failures(&self, package: impl AsRef<[u8]>) -> Vec<String> {
        fs::write(self.path("package.json"), package).unwrap();
        let (code, report) = self.run_verifier("package.json --pubkey node.pub");
        let fingerprint = tenzro_primitives::Digest::of(&fs::read(self.path("node.pub")).unwrap());
        let second = tenzro_forge::ask_second(
            &json!({"package": self.path("package.json"), "options": {"fingerprint": fingerprint}}),
        );
        let failed = failed_checks(&report);
        assert_eq!(
            (&second["verdict"], failed_checks(&second)),
            (&report["verdict"], failed.clone()),
            "{report}\n{second}"
        );
        assert_eq!(
            (code, report["verdict"] == "verified"),
            (
                if failed == ["scope"] {
                    3
                } else {
                    i32::from(!failed.is_empty())
                },
                failed.is_empty()
            ),
            "{report}"
        );
        failed
    }
}

pub fn failed_checks(report: &Value) -> Vec<String> {
    let checks = report["checks"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"));
    checks
        .iter()
        .filter(|check| check["status"] == "fail")
        .map(|check| check["name"].as_str().unwrap().into())
        .collect()
}

impl Api {
    pub async fn bytes(&self, path: &str) -> (u16, Vec<u8>) {
        let response = http()
            .get(format!("{}{path}", self.url))
            .bearer_auth(&self.key)
            .send()
            .await
            .unwrap();
        (
            response.status().as_u16(),
            response.bytes().await.unwrap().into(),
        )
    }

    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = self.bytes(path).await;
        assert_eq!(status, 200, "{path}: {}", String::from_utf8_lossy(&body));
        serde_json::from_slice(&body).unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let response = http()
            .post(format!("{}{path}", self.url))
            .bearer_auth(&self.key)
            .json(&body)
            .send()
            .await
            .unwrap();
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    }

    /// The answer to an export that has to succeed, and the package.
    pub async fn package(&self, mut order: Value) -> (Value, Vec<u8>) {
        order
            .as_object_mut()
            .unwrap()
            .entry("purpose")
            .or_insert("a test".into());
        let (status, answer) = self.post("/v1/forensics/export", order).await;
        assert_eq!(status, 201, "{answer}");
        let (status, bytes) = self.download(&answer).await;
        assert_eq!(status, 200);
        (answer, bytes)
    }

    pub async fn download(&self, answer: &Value) -> (u16, Vec<u8>) {
        self.bytes(&format!(
            "/v1/forensics/packages/{}/download",
            answer["package_id"].as_str().unwrap()
        ))
        .await
    }

    /// Keeps the node's key as `node.pub`.
    pub async fn pin(&self, node: &Node) {
        fs::write(node.path("node.pub"), self.bytes("/pubkey").await.1).unwrap();
    }
}
