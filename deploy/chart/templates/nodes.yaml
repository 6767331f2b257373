apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tenzro.labels" . | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-members
  replicas: {{ include "tenzro.pods" . }}
  # One validator alone never gets ready, so they start together.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "tenzro.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenzro.labels" . | nindent 8 }}
      annotations:
        # A node reads its settings only at its start. It follows mcp.json and the policy by itself.
        checksum/settings: {{ include "tenzro.settings" (list . 0) | sha256sum }}
    spec:
      # A member gives 5 s of notice, 60 s to its calls, and then makes its last commit.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      # Kubernetes would set TENZRO_ variables for a Service of that name.
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tenzro.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: prepare
          {{- include "tenzro.container" . | nindent 10 }}
          command: [sh, /etc/tenzro/prepare.sh]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD, value: "{{ .Release.Namespace }}/$(POD_NAME)"}
            - {name: TENZRO_DATA_DIR, value: /data/node}
            - {name: ROOT, value: {{ required "set root to what `tenzro root key` prints" .Values.root | quote }}}
            - {name: POOL, value: {{ quote .Values.pool.name }}}
            - {name: REPLICA, value: {{ quote .Values.replica.url }}}
            - {name: MACHINE_CREDENTIALS, value: {{ quote .Values.replica.machineCredentials }}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /etc/tenzro}
            - {name: private, mountPath: /run/tenzro}
            - {name: genesis, mountPath: /etc/tenzro-genesis}
            {{- if .Values.secret }}
            - {name: secret, mountPath: /etc/tenzro-secret}
            {{- end }}
      containers:
        - name: node
          {{- include "tenzro.container" . | nindent 10 }}
          command: [tenzro, node, --config, /etc/tenzro/$(POD_NAME).toml]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: TENZRO_DATA_DIR, value: /data/node}
          ports:
            - {name: http, containerPort: 8545}
            - {name: peers, containerPort: 26656}
          # A restart mends neither a halted chain nor a store that is down, so only readiness asks for health.
          livenessProbe: {tcpSocket: {port: http}, periodSeconds: 20, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 1}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /etc/tenzro}
            - {name: private, mountPath: /run/tenzro, readOnly: true}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: {{ .Release.Name }}-settings}}
        - {name: genesis, configMap: {name: {{ .Release.Name }}-genesis, optional: true}}
        - {name: private, emptyDir: {medium: Memory, sizeLimit: 2Mi}}
        - {name: temporary, emptyDir: {}}
        {{- with .Values.secret }}
        - {name: secret, secret: {secretName: {{ quote . }}, defaultMode: 288}} # 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
