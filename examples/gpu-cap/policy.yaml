# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Caps the GPUs that one cluster can reach, counting every group and every host at its maxReplicas.
# A team's own cap is an annotation of its namespace, which its members should not be allowed to edit.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: gpu-cap
spec:
  description: Keeps one cluster from taking the whole pool.
  contact: ml-platform@example.com
  require:
    totals:
      nvidia.com/gpu: "${namespaceAnnotations:example.com/max-gpus|16}"
    rules:
      - name: no-gpu-on-head
        check: "!('nvidia.com/gpu' in ray.head.resources)"
        message: The head of ${name} must not hold a GPU. Add a worker group.
