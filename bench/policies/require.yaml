apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: require
spec:
  require:
    rayVersion: ">=2.49"
    labels: [cost-center]
    images: {from: ["rayproject/*", "registry.example.com/*"], notTags: [latest]}
    totals: {cpu: 5000, memory: 10Ti, nvidia.com/gpu: 64, pods: 2500}
    rules:
      - name: no-gpu-on-head
        check: "!('nvidia.com/gpu' in ray.head.resources)"
        message: The head must not hold a GPU.
