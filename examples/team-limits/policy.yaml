# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Caps each worker group's size and how long its workers may idle, and refuses a cluster that could still
# grow too large as a whole. The totals count every group, host, sidecar and submitter. A team's own caps
# are annotations of its namespace, which its members should not be allowed to edit.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: team-limits
spec:
  description: Keeps each cluster within its team's share.
  contact: ml-platform@example.com
  enforce:
    spec:
      autoscalerOptions:
        idleTimeoutSeconds: {atMost: "${namespaceAnnotations:example.com/max-idle-seconds|600}"}
    groups:
      - maxReplicas: {atMost: "${namespaceAnnotations:example.com/max-replicas|20}"}
  require:
    totals:
      cpu: "${namespaceAnnotations:example.com/max-cpus|512}"
      memory: "${namespaceAnnotations:example.com/max-memory|2Ti}"
      nvidia.com/gpu: "${namespaceAnnotations:example.com/max-gpus|16}"
      pods: "${namespaceAnnotations:example.com/max-pods|64}"
