apiVersion: v2
name: tenzro-evidence
description: A Tenzro Evidence node, or a pool of them with its validators
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
