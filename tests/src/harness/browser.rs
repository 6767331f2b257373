//! Commands that a person signs in a real browser.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::Value;

use super::{Node, peer};

pub struct Signed {
    /// Null if the command failed.
    pub result: Value,
    pub errors: String,
    /// What each page showed.
    pub pages: Vec<String>,
}

impl Node {
    /// Each page that the command opens is answered on the next of `devices`; on "nobody" it is declined.
    pub fn signed_on(&self, devices: &[&str], line: &str) -> Signed {
        let output = self.path("signed.json");
        let mut child = self
            .command(&[])
            .args(line.split(' '))
            .arg("--json")
            .stdout(std::fs::File::create(&output).unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pages = Vec::new();
        let mut errors = String::new();
        for printed in BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap)
        {
            let Some(url) = printed.strip_prefix("Open this in your browser: ") else {
                errors += &printed;
                continue;
            };
            let device = devices.get(pages.len()).copied().unwrap_or("nobody");
            let button = if device == "nobody" {
                "decline"
            } else {
                "accept"
            };
            let browser = Command::new("node")
                .args([&peer("browser.js"), url])
                .arg(self.path(device))
                .arg(button)
                .output()
                .unwrap();
            if !browser.status.success() {
                child.kill().unwrap();
            }
            assert!(
                browser.status.success(),
                "{}",
                String::from_utf8_lossy(&browser.stderr)
            );
            pages.push(String::from_utf8(browser.stdout).unwrap());
        }
        child.wait().unwrap();
        let result = serde_json::from_slice(&std::fs::read(output).unwrap()).unwrap_or_default();
        assert_eq!(pages.len(), devices.len(), "{line}: {errors}");
        Signed {
            result,
            errors,
            pages,
        }
    }
}
