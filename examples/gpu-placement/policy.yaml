# yaml-language-server: $schema=../../docs/policy.schema.json
#
# GPU groups run on GPU nodes, and groups without any accelerator stay off them.
# Assumes that node pools have the label node-pool, and GPU nodes the taint nvidia.com/gpu.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: gpu-placement
spec:
  defaults:
    groups:
      - select: &gpus {resources: ["nvidia.com/*"]}  # Whole GPUs, and MIG slices.
        template:
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      - select: *gpus
        exclude:
          - &placed  # A second selector could contradict the one that the author chose.
            nodeLabels:
              - node-pool
              - node.kubernetes.io/instance-type
              - karpenter.sh/nodepool
              - cloud.google.com/gke-accelerator
              - cloud.google.com/gke-nodepool
        template:
          spec:
            nodeSelector: {node-pool: gpu}
      - exclude:
          # Any device, from any vendor, whether asked for by name or claimed through DRA.
          - resources: ["*/*", GPU, TPU, neuron_cores]
          - resourceClaims: true
          - *placed
        template:
          spec:
            nodeSelector: {node-pool: cpu}
