//! A node that people sign in to at a real OpenID provider.

use std::{fs, process::Command};

use reqwest::Url;
use serde_json::{Value, json};

use super::{Mcp, Node, Page, Process, Surfer, free_ports, http, outside, peer};

/// Nothing listens there, and no test asks it.
pub const REDIRECT: &str = "http://127.0.0.1:1/callback";
/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

pub struct Company {
    pub node: Node,
    pub issuer: String,
    /// The origin of clients' metadata documents.
    pub documents: String,
    _provider: Process,
}

/// An answer of the token endpoint.
#[derive(Debug)]
pub struct Tokens(pub Value);

pub struct Provider {
    process: Process,
    issuer: String,
    documents: String,
}

impl Provider {
    /// Its files are in this node's directory.
    pub fn start(node: &Node, callbacks: &[String]) -> Self {
        outside(
            &node.path(""),
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE -keyout tls.key -out tls.pem",
        );
        let (process, line) = Process::start(
            Command::new("node")
                .arg(peer("identity_provider.js"))
                .args(callbacks)
                .current_dir(node.path(""))
                .stderr(fs::File::create(node.path("provider.log")).unwrap()),
        );
        let (issuer, documents) = line.split_once(' ').unwrap();
        Self {
            process,
            issuer: issuer.into(),
            documents: documents.into(),
        }
    }

    /// `more` goes into `[oidc]`, and may begin other tables. The clients `app` and `backend` are listed.
    pub fn configure(&self, node: &Node, more: &str) {
        let issuer = &self.issuer;
        fs::write(node.path("data/oidc.secret"), "\u{feff}s3cret+/~ %\r\n").unwrap();
        node.configure(&format!(
            "[oidc]
            issuer = '{issuer}'
            client_id = 'tenzro'
            client_secret_file = 'oidc.secret'
            roles = {{viewer = ['audit'], approver = ['finance'], operator = ['platform']}}
            clients = [{{client_id = 'app', redirect_uris = ['http://127.0.0.1/callback']}}, {{client_id = 'backend', client_secret_file = 'oidc.secret'}}]
            {}", more.replace("ISSUER", issuer)));
    }

    pub fn at(self, node: Node) -> Company {
        Company {
            node,
            issuer: self.issuer,
            documents: self.documents,
            _provider: self.process,
        }
    }
}

impl Company {
    pub fn start(more: &str) -> Self {
        let mut node = Node::init("--epoch 200ms");
        let port = free_ports(1);
        let callbacks =
            ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{port}/oauth/callback"));
        let provider = Provider::start(&node, &callbacks);
        node.configure(&format!("listen = '127.0.0.1:{port}'"));
        provider.configure(&node, more);
        node.wrapper = vec![
            "env".into(),
            format!("SSL_CERT_FILE={}", node.path("tls.pem").display()),
        ];
        provider.at(node.started())
    }

    /// With the agent `desk`, as which everyone at example.com may act.
    pub fn with_desk(more: &str) -> (Self, super::Agent) {
        let company = Self::start(more);
        let agent = company.node.agent("desk", "* --users *@example.com");
        (company, agent)
    }

    /// One of the provider's routes under `/test`.
    pub async fn control(&self, name: &str, body: Value) -> Value {
        http()
            .post(format!("{}/test/{name}", self.issuer))
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    pub async fn signed(&self, request: Value) -> String {
        self.control("sign", request).await.as_str().unwrap().into()
    }

    /// Where the client `app` sends the browser, but for `changes`.
    pub fn authorization_url(&self, changes: &[(&str, &str)]) -> String {
        let usual = [
            ("client_id", "app"),
            ("redirect_uri", REDIRECT),
            ("response_type", "code"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "x y&z"),
        ];
        Url::parse_with_params(
            &format!("{}/oauth/authorize", self.node.url),
            changed(&usual, changes),
        )
        .unwrap()
        .into()
    }

    /// The page on which that ends, in a new browser.
    pub async fn authorize(&self, login: &str, changes: &[(&str, &str)]) -> Page {
        Surfer::default()
            .open_as(&self.authorization_url(changes), login)
            .await
    }

    pub async fn redeem(&self, page: &Page, changes: &[(&str, &str)]) -> Tokens {
        let code = page.param("code");
        let usual = [
            ("grant_type", "authorization_code"),
            ("client_id", "app"),
            ("code", &code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT),
        ];
        self.post("token", &changed(&usual, changes)).await
    }

    pub async fn sign_in(&self, login: &str) -> Tokens {
        self.redeem(&self.authorize(login, &[]).await, &[]).await
    }

    pub async fn refresh(&self, tokens: &Tokens) -> Tokens {
        self.post(
            "token",
            &[
                ("grant_type", "refresh_token"),
                ("client_id", "app"),
                ("refresh_token", tokens.text("refresh_token")),
            ],
        )
        .await
    }

    pub async fn post(&self, route: &str, form: &[(&str, &str)]) -> Tokens {
        let request = http()
            .post(format!("{}/oauth/{route}", self.node.url))
            .header("content-type", "application/x-www-form-urlencoded");
        Tokens(
            request
                .body(serde_urlencoded::to_string(form).unwrap())
                .send()
                .await
                .unwrap()
                .json()
                .await
                .unwrap_or_default(),
        )
    }

    #[track_caller]
    pub fn mcp(&self, tokens: &Tokens) -> Mcp {
        Mcp {
            token: Some(tokens.text("access_token").into()),
            ..self.node.anonymous()
        }
    }

    pub async fn mcp_of(&self, login: &str) -> Mcp {
        self.mcp(&self.sign_in(login).await)
    }

    pub async fn status(&self, tokens: &Tokens) -> u16 {
        self.mcp(tokens).status_of("echo", json!({})).await
    }
}

impl Tokens {
    #[track_caller]
    pub fn text(&self, member: &str) -> &str {
        self.0[member]
            .as_str()
            .unwrap_or_else(|| panic!("no {member}: {self:?}"))
    }

    /// The error's code, and its reason.
    #[track_caller]
    pub fn refusal(&self) -> String {
        format!("{}: {}", self.text("error"), self.text("error_description"))
    }
}

fn changed<'a>(
    usual: &[(&'a str, &'a str)],
    changes: &[(&'a str, &'a str)],
) -> Vec<(&'a str, &'a str)> {
    let kept = usual
        .iter()
        .filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    kept.chain(changes).copied().collect()
}
