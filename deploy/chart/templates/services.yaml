apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tenzro.labels" . | nindent 4 }}
spec:
  selector: {{- include "tenzro.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8545, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-members
  labels: {{- include "tenzro.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # No member is ready until the validators have found each other.
  publishNotReadyAddresses: true
  selector: {{- include "tenzro.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8545, targetPort: http}
    - {name: peers, port: 26656, targetPort: peers}
