{{- define "tenzro.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "tenzro.labels" -}}
{{ include "tenzro.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tenzro.pods" -}}
{{ if .Values.pool.name }}{{ .Values.pool.members }}{{ else }}1{{ end }}
{{- end }}

{{/* The host name of one pod. It takes the chart's context and the pod's number. */}}
{{- define "tenzro.host" -}}
{{- $release := (index . 0).Release -}}
{{ $release.Name }}-{{ index . 1 }}.{{ $release.Name }}-members.{{ $release.Namespace }}.svc
{{- end }}

{{/* The node.toml of one pod. It takes the same. */}}
{{- define "tenzro.settings" -}}
{{- $top := index . 0 }}
{{- $number := index . 1 }}
{{- $values := $top.Values }}
{{- $settings := dict "listen" "0.0.0.0:8545" "mcp_config" "mcp.json" }}
{{- $_ := set $settings "operators" (prepend ($values.settings.operators | default list) $values.root) }}
{{- if $values.policy }}
  {{- $_ := set $settings "policy" "policy.cedar" }}
{{- end }}
{{- with $values.replica.url }}
  {{- $_ := set $settings "replica" . }}
  {{- $_ := set $settings "replica_key" "/run/tenzro/replica.key" }}
  {{- $_ := set $settings "replica_label" (printf "%s/%s-%d" $top.Release.Namespace $top.Release.Name $number) }}
  {{- if $values.replica.machineCredentials }}
    {{- $_ := set $settings "replica_machine_credentials" true }}
  {{- else }}
    {{- $_ := set $settings "replica_credentials" "/run/tenzro/replica.credentials" }}
  {{- end }}
{{- end }}
{{- with $values.pool.name }}
  {{- $peers := list }}
  {{- $sources := list }}
  {{- range $validator := without (until (int $values.pool.validators)) $number }}
    {{- $host := include "tenzro.host" (list $top $validator) }}
    {{- $peers = append $peers (printf "%s:26656" $host) }}
    {{- $sources = append $sources (printf "http://%s:8545" $host) }}
  {{- end }}
  {{- $network := dict "listen" "0.0.0.0:26656" "peers" $peers }}
  {{- if ge $number (int $values.pool.validators) }}
    {{- $_ := set $network "state_from" $sources }}
  {{- end }}
  {{- $_ := set $settings "network" $network }}
  {{- $_ := set $settings "pool" (dict "name" . "url" (printf "http://%s:8545" (include "tenzro.host" (list $top $number)))) }}
{{- end }}
{{- toToml (merge $settings $values.settings) }}
{{- end }}

{{- define "tenzro.container" -}}
image: {{ required "set image to the image that you built" .Values.image | quote }}
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with .Values.environmentSecret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
{{- end }}
