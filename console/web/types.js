// What the node answers with.

/**
 * @typedef {object} Me
 * @property {string} root_did
 * @property {boolean} is_served False for someone who only approves other roots' calls.
 * @property {boolean} is_operator
 * @property {string} balance
 * @property {string[]} credentials
 * @property {boolean} can_add_passkey
 * @property {string} node
 * @property {{chain_id: number, genesis_hash: string, genesis_committee_root: string}} anchor
 * @property {boolean} is_dev
 * @property {{name: string, role: "viewer" | "approver" | "operator", roots: string[]} | null} staff Set after a company sign-in.
 */

/**
 * @typedef {object} Check
 * @property {boolean} chain_intact
 * @property {number} records_checked
 * @property {number} records_committed
 * @property {number} sequences
 * @property {number} sequences_elsewhere
 * @property {number} height
 * @property {string} checked_at
 * @property {{sequence_id: string, agent_id: string, seq: number, reason: string} | null} first_break
 */

/** @typedef {{time: string, allowed: number, refused: number, held: number}} Bucket */
/** @typedef {{step_ms: number, buckets: Bucket[]}} Activity */

/**
 * @typedef {object} Overview
 * @property {{problem: string | null, identity: string | null, closed_through: string | null}} recorder
 * @property {{height: number, block_time: string, is_halted: boolean, peers: number | null, validators: number}} chain
 * @property {Record<string, string>} upstreams
 * @property {number} agents
 * @property {Activity} activity
 * @property {{forensics: Check | null, audit: Check | null}} checks
 */

/**
 * @typedef {object} Terms
 * @property {string} root_did
 * @property {string} name
 * @property {number} version
 * @property {string[]} allow
 * @property {string[]} skills
 * @property {{upstream: string, tool: string, digest: string}[]} pins
 * @property {string[]} nodes
 * @property {string[]} models
 * @property {string | null} expires_at
 * @property {number | null} calls_per_hour
 * @property {{per_payment: string, per_day: string} | null} spending
 * @property {string[]} needs_approval
 * @property {string[]} approvers
 * @property {{p256: string}[]} keys
 * @property {number} [tokens_per_day]
 * @property {string[]} [keep_payloads]
 * @property {string[]} [users]
 * @property {{issuer: string, subject: string}[]} [workloads]
 */

/** @typedef {"active" | "expired" | "stopped" | "quarantine" | "governance_quarantine" | "revoked" | "root_revoked"} Status */
/** @typedef {{agent_did: string, terms: Terms, status: Status, is_stopped: boolean, entries: number, last_time: string | null, session: string}} Agent */
/** @typedef {{agents: Agent[], next: number | null, count: number}} AgentPage */

/**
 * @typedef {object} Signed
 * @property {string} session
 * @property {string} subject
 * @property {string} node
 * @property {number} seq
 * @property {string} previous
 * @property {string} time
 * @property {string} identity
 * @property {"info" | "warning"} severity
 * @property {boolean} self_reported
 * @property {string} hash
 * @property {Person} [person]
 * @property {string} [client]
 * @property {string} [run]
 */

/**
 * @typedef {object} Call
 * @property {"tool_call" | "model_call"} kind
 * @property {string} [asked_by]
 * @property {{tool: string}[]} [asks]
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 * @property {string} upstream
 * @property {string} tool
 * @property {string} [arguments_digest]
 * @property {{root_did: string, terms_version: number}} principal
 * @property {string | null} approval
 * @property {string | null} policy
 * @property {{status: "allowed" | "held"} | {status: "refused", reason: string, rule: string}} outcome
 * @property {"ok" | "error" | "cancelled" | "interrupted" | "unfinished" | null} completion
 * @property {string | null} [result_digest]
 */

/**
 * @typedef {object} Other
 * @property {"approval" | "grant" | "violation" | "token_action" | "admin_action" | "model_call" | "decision" | "telemetry"} kind
 * @property {Record<string, any>} detail
 */

/** @typedef {Signed & (Call | Other)} Entry */
/** @typedef {{name: string, person: string | null, approver: string | null, committed: boolean, entry: Entry}} Row */
/** @typedef {{rows: Row[], changes: Change[], next: string | null, searched_to: string | null, gaps: string[]}} Stretch */
/** @typedef {{item: object, height: number, time: string, verified: boolean, reason: string | null}} Proof */
/** @typedef {{name: string, person: string | null, reference: string, may_rule: boolean, entry: Signed & Call}} HeldCall */

/** @typedef {{arguments: string | null, ruling: {granted: boolean, approver: string} | null, agent_status: Status}} Standing */

/** @typedef {{at: {time: string}, decision: number | null, after: {quarantined_by_root: boolean, quarantined_by_governance: boolean, revoked: boolean}}} Halt */
/** @typedef {{versions: {terms: Terms, time: string}[], halts: Halt[]}} History */
/** @typedef {{time: string, agent_did: string, name: string, version?: number, halt?: Halt}} Change */

/** @typedef {{issuer: string, subject: string}} Person */
/** @typedef {{person: Person, email: string | null, groups: string[], seen_at: string, stopped: boolean}} KnownPerson */

/** @typedef {{fingerprint: string, since: string, current: boolean}} Key */

/**
 * @typedef {object} Package
 * @property {string} package_id
 * @property {string} created_at
 * @property {string} purpose
 * @property {string} from
 * @property {string} to
 * @property {string | null} sequence_id
 * @property {number} record_count
 * @property {boolean} chain_intact
 * @property {string} package_hash
 * @property {string} public_key_fingerprint
 * @property {boolean} timestamped
 * @property {boolean} complete
 */

/**
 * What a page is opened with. `signal` ends when the person leaves it.
 * @typedef {{me: Me, id: string | undefined, query: URLSearchParams, signal: AbortSignal}} Visit
 */

export {};
