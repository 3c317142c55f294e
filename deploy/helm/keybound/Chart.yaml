apiVersion: v2
name: keybound
description: A Redis proxy that gives every key an end and every list a cap
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
