# docs/guides/kubernetes.md describes how to install this chart.

# The image that you built from the Dockerfile, with its tag. Required.
image: ""
imagePullSecrets: []

# The DID of the operator's root. `tenzro root key` on your own machine prints it. Required.
root: ""

# The name of a Secret that you made. Each of its keys becomes a file in /run/tenzro, with mode 0600.
secret: ""
# The name of a Secret whose keys become the node's environment, for the variables in `mcp`.
environmentSecret: ""

replica:
  # As s3://BUCKET/PREFIX. The Secret then needs the key replica.key.
  url: ""
  # With false, the Secret also needs the key replica.credentials. With true, the node asks its cloud.
  machineCredentials: false

pool:
  # Without a name, the chart runs one lone node. A pool needs a replica.
  name: ""
  members: 4
  # The first members found the chain, and vote. Do not change this afterwards.
  validators: 4

# What mcp.json holds.
mcp:
  mcpServers: {}
# The access policy, in Cedar.
policy: ""
# Further settings of node.toml, such as public_url or oidc.
settings: {}

storage:
  size: 20Gi
  className: ""

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}
serviceAccountName: ""
nodeSelector: {}
tolerations: []
