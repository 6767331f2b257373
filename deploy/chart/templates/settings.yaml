{{- if and .Values.pool.name (not .Values.replica.url) }}{{ fail "a pool needs replica.url" }}{{ end }}
{{- if and .Values.replica.url (not .Values.secret) }}{{ fail "a replica needs a secret that has replica.key" }}{{ end }}
{{- if and .Values.pool.name (lt (int .Values.pool.members) (int .Values.pool.validators)) }}{{ fail "pool.members is less than pool.validators" }}{{ end }}
{{- if .Values.settings.tls }}{{ fail "the chart's nodes speak plain HTTP; end TLS at your ingress" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  labels: {{- include "tenzro.labels" . | nindent 4 }}
data:
  prepare.sh: {{ .Files.Get "prepare.sh" | quote }}
  mcp.json: {{ toJson .Values.mcp | quote }}
  policy.cedar: {{ quote .Values.policy }}
  {{- range $number := until (int (include "tenzro.pods" .)) }}
  {{ $.Release.Name }}-{{ $number }}.toml: {{ include "tenzro.settings" (list $ $number) | quote }}
  {{- end }}
