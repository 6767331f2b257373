{{- if .Values.pool.name }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tenzro.labels" . | nindent 4 }}
spec:
  # Four validators can do without one.
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "tenzro.selector" . | nindent 6 }}
{{- end }}
