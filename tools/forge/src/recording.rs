//! The operator's node: it records entries, and commits lines.

use super::*;

impl Forge {
    pub fn session(&self) -> Session {
        Session {
            subject: self.terms.agent_did(),
            node: self.node.did(),
            generation: self.generation,
        }
    }

    /// Appends an honest entry, after `edit` has had its way with it.
    pub fn record(&mut self, edit: impl FnOnce(&mut Entry, &mut ToolCall)) {
        let time = self.clock.now();
        let height = self.store.tip().height;
        let state = self.store.latest_state();
        let mut call = ToolCall {
            decided_at: time,
            decided_height: height,
            upstream: "files".into(),
            tool: "read_file".into(),
            surface: Surface::Mcp,
            arguments_digest: Digest::of(b"{}"),
            principal: state
                .current_terms(self.terms.agent_did())
                .unwrap()
                .unwrap()
                .principal(),
            approval: None,
            policy: None,
            outcome: Outcome::ALLOWED,
            completion: Some(Completion::Ok),
            result_digest: Some(Digest::of(b"{}")),
            inputs_digest: None,
            notice_digest: None,
        };
        let mut entry = Entry {
            session: self.session(),
            seq: self.log.len() as u64,
            previous: self.log.last().map_or(Digest::ZERO, |last| last.hash),
            time,
            height,
            key: self.newest_key(self.node.did()),
            identity: IdentityLevel::Software,
            severity: Severity::Info,
            event: Event::ToolCall(call.clone()),
            context: None,
        };
        edit(&mut entry, &mut call);
        self.log.push(self.sign(Entry {
            event: Event::ToolCall(call),
            ..entry
        }));
    }

    pub fn record_event(&mut self, event: Event) {
        self.record(|_, _| {});
        let entry = self.log.pop().unwrap().entry;
        self.log.push(self.sign(Entry { event, ..entry }));
    }

    /// The same in format 2. The salt of each part is the entry's `seq`, unless `salt` is given.
    pub fn record_hidden(
        &mut self,
        salt: Option<Salt>,
        edit: impl FnOnce(&mut Entry, &mut ToolCall),
    ) {
        self.record_for(Some("7"), salt, edit);
    }

    /// The same for the person with this subject, or for nobody.
    pub fn record_for(
        &mut self,
        subject: Option<&str>,
        salt: Option<Salt>,
        edit: impl FnOnce(&mut Entry, &mut ToolCall),
    ) {
        self.record(edit);
        let mut entry = self.log.pop().unwrap().entry;
        let salt = salt.unwrap_or(Salt([entry.seq as u8 + 1; 16]));
        let mut particulars = Particulars::default();
        particulars.context.token = Some(Digest::of(b"token"));
        if let Some(subject) = subject {
            particulars.name_person(&Person {
                issuer: "https://id.example".into(),
                subject: subject.into(),
            });
        }
        let openings = entry.hide(particulars, || Ok::<_, ()>(salt)).unwrap();
        self.log.push(SignedEntry {
            openings,
            ..self.sign(entry)
        });
    }

    pub fn sign(&self, entry: Entry) -> SignedEntry {
        let scheme = self.get(keys::Eras {}).at(entry.height).scheme;
        entry.sign(&self.store.chain(), &self.session_key, scheme)
    }

    /// Records `count` honest calls, and commits them as one line.
    pub fn epoch(&mut self, count: usize) {
        (0..count).for_each(|_| self.record(|_, _| {}));
        self.commit_log();
    }

    pub fn commit_log(&self) {
        assert_eq!(
            self.commit(self.node.did(), |commit| commit
                .lines
                .push(self.next_line()))
                .unwrap()
                .refused_lines,
            []
        );
    }

    /// The line from the chain's head to the end of `log`.
    pub fn next_line(&self) -> CommitLine {
        let head = self
            .store
            .latest_state()
            .get(keys::Head {
                session: self.session().id(),
            })
            .unwrap();
        self.next_line_from(head.map_or(0, |head| head.size))
    }

    pub fn next_line_from(&self, first: u64) -> CommitLine {
        let session = self.session();
        let tree: MemoryTree = self.log.iter().map(|signed| signed.hash).collect();
        let TreeHead { size, root } = tree.head();
        let first_time = self.log[first as usize].entry.time;
        let last_time = self.log.last().unwrap().entry.time;
        CommitLine {
            line: Line {
                session,
                first,
                count: size - first,
                root,
                first_time,
                last_time,
            },
            consistency: tree.consistency_path(first, size).unwrap(),
        }
    }

    /// A node's next commit. It is empty, but for what `edit` does.
    pub fn signed_commit(&self, node: Did, edit: impl FnOnce(&mut Commit)) -> Transaction {
        let number = self
            .store
            .latest_state()
            .require(keys::Node { node })
            .unwrap()
            .commits;
        let mut commit = Commit {
            number,
            closed_through: self.clock.now(),
            lines: Vec::new(),
        };
        edit(&mut commit);
        let mut batch = self.store.log.batch();
        let height = self.store.tip().height;
        for CommitLine { line, .. } in &commit.lines {
            let receipt = line.sign_receipt(
                &self.store.chain(),
                height,
                self.newest_key(node),
                &self.session_key,
                self.get(keys::Eras {}).at(height).scheme,
            );
            if self
                .store
                .log
                .session_receipt(line.session.id(), line.end())
                .unwrap()
                .is_none()
            {
                batch.put_session_receipt(line, &receipt).unwrap();
            }
        }
        batch.sync().unwrap();
        let body = Body {
            sender: node,
            valid_until: self.clock.now().plus_millis(60_000),
            action: Action::Commit(commit),
        };
        let signature = self.session_key.sign(
            &self.store.chain().statement(&body),
            self.committee().scheme,
        );
        Transaction {
            body,
            authorization: Authorization::SessionKey {
                key: self.newest_key(node),
                signature,
            },
        }
    }

    pub fn commit(
        &self,
        node: Did,
        edit: impl FnOnce(&mut Commit),
    ) -> Result<Applied, TransactionError> {
        self.apply(self.signed_commit(node, edit))
    }

    fn newest_key(&self, node: Did) -> KeyNumber {
        KeyNumber(
            self.store
                .latest_state()
                .require(keys::Node { node })
                .unwrap()
                .session_keys
                - 1,
        )
    }
}

impl Forge {
    /// `keeper` signs that `vouched` may join `pool:main`, and `node` sends that.
    pub fn join_pool(
        &self,
        node: &SoftwareKey,
        keeper: &SoftwareKey,
        vouched: Did,
    ) -> Result<Applied, TransactionError> {
        let pool = "pool:main".parse().unwrap();
        let voucher = keeper
            .sign_as_root(&self.store.chain().statement(&Membership {
                pool,
                node: vouched,
            }))
            .unwrap();
        self.submit(node, Action::JoinPool { pool, voucher })
    }

    /// Goes on with a new agent, whose Terms name only `pool:main`.
    pub fn name_the_pool(&mut self) -> Result<Applied, TransactionError> {
        let terms = Terms {
            nodes: vec!["pool:main".parse().unwrap()],
            ..Terms::new(self.root.did(), "pooled".into())
        };
        self.terms = Terms {
            allow: self.terms.allow.clone(),
            ..terms
        };
        self.log.clear();
        self.submit(&self.root, Action::PutTerms(vec![self.terms.clone()]))
    }
}
