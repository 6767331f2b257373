# Prometheus rules for nodes that are scraped as the job "tenzro". docs/guides/runbook.md says what to do about each.
groups:
  - name: tenzro
    rules:
      - alert: TenzroDown
        expr: up{job="tenzro"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The node does not answer"}
      - alert: TenzroNotRecording
        expr: tenzro_recording == 0 or increase(tenzro_calls_failed_to_record_total[5m]) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The node cannot record; /health says why"}
      - alert: TenzroLogBroken
        expr: tenzro_chain_intact == 0
        labels: {severity: page}
        annotations: {summary: "The log does not hold against the chain; run tenzro db check"}
      - alert: TenzroLogUnchecked
        expr: time() - tenzro_integrity_checked_timestamp_seconds > 24 * 3600
        labels: {severity: ticket}
        annotations: {summary: "No check of the log has ended for a day"}
      - alert: TenzroUnrecordedCalls
        expr: increase(tenzro_unrecorded_calls_total[5m]) > 0
        labels: {severity: page}
        annotations: {summary: "Calls are served without a record, since the node has no identity"}
      - alert: TenzroCommitsLate
        expr: tenzro_commit_lag_seconds > 300 or tenzro_chain_halted == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Entries wait for the chain. The 300 s suit an epoch of a minute"}
      - alert: TenzroValidatorSignsTwice
        expr: increase(tenzro_equivocations_total[1h]) > 0
        labels: {severity: page}
        annotations: {summary: "Two copies of some validator are running, or its key is stolen"}
      - alert: TenzroNoPeers
        expr: tenzro_peers == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The node hears from no other"}
      - alert: TenzroUpstreamDown
        expr: tenzro_upstream_up == 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The server {{ $labels.upstream }} is down"}
      - alert: TenzroSlowDisk
        expr: histogram_quantile(0.99, rate(tenzro_fsync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Syncs are slow, and every call waits for two"}
      - alert: TenzroDiskFilling
        expr: predict_linear(tenzro_disk_free_bytes[6h], 3 * 24 * 3600) < 0
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "At this rate the disk is full in three days"}
      - alert: TenzroReplicaBehind
        expr: tenzro_replica_behind_seconds > 60
        labels: {severity: page}
        annotations: {summary: "The replica's store fails, and calls are refused once replica_grace is over"}
      - alert: TenzroMemberAbsent
        expr: tenzro_pool_members_absent > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "A member of the pool does not answer, so packs are incomplete"}
      - alert: TenzroUpstreamFailing
        expr: rate(tenzro_upstream_failures_total[10m]) > 0.5 * rate(tenzro_upstream_seconds_count[10m])
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Over half of the calls of {{ $labels.upstream }} fail"}
      - alert: TenzroUpstreamSlow
        expr: histogram_quantile(0.5, rate(tenzro_upstream_seconds_bucket[10m])) > 30
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Half of the calls of {{ $labels.upstream }} take over 30 s"}
      - alert: TenzroApprovalsWaiting
        expr: tenzro_approvals_waiting > 0
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Calls have waited an hour for a ruling; run tenzro approval list"}
      - alert: TenzroAgentHalted
        expr: delta(tenzro_agents_halted[10m]) > 0
        labels: {severity: ticket}
        annotations: {summary: "An agent was stopped, quarantined or revoked"}
      - alert: TenzroEditRejected
        expr: tenzro_edit_rejected == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The latest edit of the {{ $labels.file }} is not in force; /health says why"}
      - alert: TenzroReceiverBehind
        expr: tenzro_receiver_behind_seconds > 600
        labels: {severity: ticket}
        annotations: {summary: "The receiver {{ $labels.receiver }} is over ten minutes behind"}
      - alert: TenzroWitnessBehind
        expr: tenzro_witness_behind_seconds > 600
        labels: {severity: ticket}
        annotations: {summary: "The witness {{ $labels.witness }} does not cosign, so packs that need it fail"}
      - alert: TenzroWitnessDisagrees
        expr: tenzro_witness_disagrees == 1
        labels: {severity: page}
        annotations: {summary: "The witness {{ $labels.witness }} has cosigned another history of this chain"}
