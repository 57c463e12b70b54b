{{- $issuesCertificates := not .Values.tls.existingSecret -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
rules:
  # Policies match on a namespace's labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To leave out what the API server would refuse in a pod, and to size gangs as it will size their pods.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [raypolicy.io]
    resources: [raypolicies, namespacedraypolicies, raypolicyexceptions]
    verbs: [list, watch]
  - apiGroups: [raypolicy.io]
    resources: [raypolicies/status, namespacedraypolicies/status, raypolicyexceptions/status]
    verbs: [patch]
  # Gangs are sized from their clusters.
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch]
  # An update through ray.io/v1alpha1 lacks the newer fields, which are read from the stored object.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices]
    verbs: [get]
  # To know which fields the installed KubeRay has.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [rayclusters.ray.io, rayjobs.ray.io, rayservices.ray.io, raycronjobs.ray.io]
    verbs: [get]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, update, patch, delete]
  # To report a queue that does not exist.
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # An Event needs its object's uid, which a new object gets only after admission.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices, raycronjobs]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  {{- if .Values.reports.enabled }}
  # The leader audits stored objects, and keeps one Report in each namespace.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices, raycronjobs]
    verbs: [watch]
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [create]
  - apiGroups: [openreports.io]
    resources: [reports]
    resourceNames: [raypolicy]
    verbs: [get, list, watch, update, delete]
  {{- end }}
  # To keep the hooks in step with the policies, and the caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [00-raypolicy]
    verbs: [get, list, watch, update, patch]
  # Some clusters let only those who may delete an object give it an owner.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [00-raypolicy]
    verbs: [delete]
  # To tell whether a request's user is KubeRay's operator.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: raypolicy
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raypolicy}
subjects:
  - {kind: ServiceAccount, name: raypolicy, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
# Kubernetes cannot limit `create` to one name.
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [raypolicy, raypolicy-replicas]
    verbs: [get, update, patch]
  # The last good version of each policy file.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [raypolicy-last-good]
    verbs: [get, patch]
  {{- if $issuesCertificates }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [raypolicy-tls]
    verbs: [get, update, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raypolicy}
subjects:
  - {kind: ServiceAccount, name: raypolicy, namespace: {{ .Release.Namespace | quote }}}
