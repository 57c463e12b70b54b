# For people. The chart binds these to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy-admin
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
rules:
  - apiGroups: [raypolicy.io]
    resources: [raypolicies, namespacedraypolicies, raypolicyexceptions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Bind it in a team's namespace. It is no part of `edit`, or whoever a team's limit binds could remove it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy-author
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
rules:
  - apiGroups: [raypolicy.io]
    resources: [namespacedraypolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy-view
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [raypolicy.io]
    resources: [raypolicies, namespacedraypolicies, raypolicyexceptions]
    verbs: [get, list, watch]
  - apiGroups: [openreports.io]
    resources: [reports]
    resourceNames: [raypolicy]
    verbs: [get, list, watch]
  # For `raypolicy status`.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [raypolicy-replicas]
    verbs: [get]
