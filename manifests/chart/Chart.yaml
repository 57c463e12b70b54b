apiVersion: v2
name: raypolicy
description: A mutating admission webhook and policy engine for Ray on Kubernetes
type: application
version: 0.2.0
appVersion: 0.2.0
# matchConditions are stable from 1.30.
kubeVersion: ">=1.30.0-0"
