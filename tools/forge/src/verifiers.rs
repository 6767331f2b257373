//! Every pack that a test verifies goes to both verifiers, which have to agree.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Cursor, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use serde_json::{Value, json};
use tenzro_evidence::{Checkpoint, ReadError, Report, Request, verify};

/// What an auditor has, in the form of a test vector. `asked` may be null.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub pack: &'a Value,
    pub anchor: &'a Value,
    pub asked: &'a Value,
    pub checkpoint: Option<&'a Value>,
}

/// It ends when its input does.
struct Second(Child);

impl Case<'_> {
    #[track_caller]
    pub fn verify(self) -> Result<Report, ReadError> {
        let asked = self.asked;
        let mut request = Request::new(serde_json::from_value(self.anchor.clone()).unwrap());
        (
            request.agent,
            request.root,
            request.period.from,
            request.period.to,
        ) = serde_json::from_value(json!([
            asked["agent"],
            asked["root"],
            asked["from"],
            asked["to"]
        ]))
        .unwrap();
        request.require_hybrid = asked["require_hybrid"] == true;
        request.witness_policy = asked["witnessPolicy"]
            .as_str()
            .map(|text| text.parse().unwrap());
        request
            .checkpoints
            .extend(self.checkpoint.map(|checkpoint| {
                Checkpoint::read(Cursor::new(checkpoint.to_string()), &request.anchor).unwrap()
            }));
        let disclosures: Vec<String> = asked["disclosures"]
            .as_array()
            .into_iter()
            .flatten()
            .map(Value::to_string)
            .collect();
        request.disclosures.extend(
            disclosures
                .iter()
                .map(|text| tenzro_evidence::ClaimedDisclosure::parse(text).unwrap()),
        );
        let report = verify(Cursor::new(self.pack.to_string()), &request);

        let mut options = json!({"anchor": self.anchor, "requireHybrid": request.require_hybrid, "checkpoints": self.checkpoint.iter().map(ToString::to_string).collect::<Vec<_>>()});
        options.as_object_mut().unwrap().extend(
            asked
                .as_object()
                .cloned()
                .unwrap_or_default()
                .into_iter()
                .filter(|(name, _)| name != "require_hybrid"),
        );
        options["disclosures"] = json!(disclosures);
        assert_second_agrees(
            &json!({"pack": self.pack.to_string(), "options": options}),
            &json!(report.as_ref().ok()),
        );
        report
    }

    /// With `TENZRO_WRITE_VECTORS` set, keeps the first case of each outcome in `tests/vectors`.
    pub fn offer_as_vector(self, report: &Result<Report, ReadError>) {
        static CASES: Mutex<BTreeMap<String, Value>> = Mutex::new(BTreeMap::new());
        if std::env::var_os("TENZRO_WRITE_VECTORS").is_none()
            || !self.asked["disclosures"].is_null()
        {
            return;
        }
        let report = json!(report.as_ref().ok());
        let test = std::thread::current().name().unwrap().replace("::", "-");
        let details = [&report["checks"], &report["findings"]]
            .into_iter()
            .flat_map(|list| list.as_array().into_iter().flatten());
        let words: String = details
            .map(|item| item["detail"].to_string())
            .collect::<String>()
            .split(' ')
            .filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()))
            .collect();
        let mut cases = CASES.lock().unwrap();
        let number = cases
            .keys()
            .filter(|outcome| outcome.starts_with(&test))
            .count();
        let outcome = format!("{test} {words}");
        let keep = |suffix: &str, value: &Value| {
            let name = format!("{test:.80}-{number}{suffix}.json.zst");
            fs::write(
                vectors().join(&name),
                zstd::encode_all(value.to_string().as_bytes(), 19).unwrap(),
            )
            .unwrap();
            name
        };
        cases.entry(outcome).or_insert_with(|| {
            let mut case = json!({"pack": keep("", self.pack), "anchor": self.anchor, "asked": self.asked.as_object().cloned().unwrap_or_default(), "expect": essence(&report)});
            case.as_object_mut().unwrap().extend(self.checkpoint.map(|checkpoint| ("checkpoint".into(), json!(keep("-checkpoint", checkpoint)))));
            case
        });
        let lines: Vec<String> = cases.values().map(Value::to_string).collect();
        fs::write(
            vectors().join("cases.json"),
            format!("[\n{}\n]\n", lines.join(",\n")),
        )
        .unwrap();
    }
}

pub fn vectors() -> PathBuf {
    in_tests("vectors")
}

fn in_tests(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests")
        .join(path)
}

/// What the format's specification fixes of a report. Null stands for an error.
pub fn essence(report: &Value) -> Value {
    let list = |name: &str, members: &[&str]| {
        let pick = |item: &Value| {
            members
                .iter()
                .map(|member| (*member, item[member].clone()))
                .collect::<Value>()
        };
        let mut items: Vec<Value> = report[name].as_array().unwrap().iter().map(pick).collect();
        items.sort_by_key(Value::to_string);
        items
    };
    match report["verdict"].as_str().unwrap_or("error") {
        "error" => json!({"verdict": "error"}),
        "failed" => json!({"verdict": "failed", "fork": report["fork"]}),
        verdict => json!({
            "verdict": verdict,
            "fork": report["fork"],
            "entries": report["entries"],
            "earlier_entries": report["earlier_entries"],
            "later_entries": report["later_entries"],
            "missing": list("missing", &["session", "first_seq", "last_seq"]),
            "findings": list("findings", &["kind", "node", "session", "seq"]),
        }),
    }
}

pub fn ask_second(question: &Value) -> Value {
    thread_local!(static SECOND: RefCell<Second> = RefCell::new(Second::start()));
    SECOND.with_borrow_mut(|second| second.ask(question))
}

#[track_caller]
pub fn assert_second_agrees(question: &Value, report: &Value) {
    let answer = ask_second(question);
    assert_eq!(
        essence(report),
        essence(&answer),
        "Rust says {}, and TypeScript {}",
        report["checks"],
        answer["summary"]
    );
    for member in ["by", "witnesses", "no_later_than"] {
        assert_eq!(
            report["vouching"][member], answer["vouching"][member],
            "{member}"
        );
    }
}

impl Second {
    fn start() -> Self {
        Self(
            Command::new("node")
                .arg(in_tests("peers/second_verifier.js"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    fn ask(&mut self, question: &Value) -> Value {
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{question}\n").as_bytes())
            .unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        serde_json::from_str(&line).expect("the second verifier answers; `make test` builds it")
    }
}

impl Drop for Second {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}
