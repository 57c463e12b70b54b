# yaml-language-server: $schema=../../docs/policy.schema.json
#
# In a namespace that enforces the restricted Pod Security level, KubeRay's pods are refused unless each
# container asks for that level's settings, and a cluster then never starts. This fills them in. User 1000 is
# the one in Ray's images. KubeRay copies the Ray container's settings to its own init container.
apiVersion: v1
kind: List
items:
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata:
      name: pod-security
    spec:
      match:
        namespaceSelector: &restricted {matchLabels: {pod-security.kubernetes.io/enforce: restricted}}
      defaults:
        groups:
          - template:
              spec: &pod
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 1000
                  seccompProfile: {type: RuntimeDefault}
                containers: &containers
                  - name: "*"
                    securityContext:
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
                initContainers: *containers
  # A job's submitter is not part of its cluster.
  - apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata:
      name: pod-security-submitters
    spec:
      match:
        kind: Pod
        namespaceSelector: *restricted
        owners: [Job]
        selector: {matchLabels: {ray.io/originated-from-crd: RayJob}}
      defaults:
        spec: *pod
