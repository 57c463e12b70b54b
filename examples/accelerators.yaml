# A cluster with one group for each way to ask for an accelerator: MIG, a DRA claim, Neuron and a TPU slice.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: mixed
spec:
  rayVersion: 2.52.0
  headGroupSpec:
    template:
      spec:
        containers:
          - &ray {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {cpu: 2, memory: 8Gi}}}
  workerGroupSpecs:
    - groupName: mig
      maxReplicas: 2
      template:
        spec:
          containers:
            - {<<: *ray, resources: {limits: {cpu: 2, memory: 8Gi, nvidia.com/mig-1g.10gb: 1}}}
    - groupName: dra
      maxReplicas: 2
      template:
        spec:
          resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
          containers:
            - {<<: *ray, resources: {limits: {cpu: 2, memory: 8Gi}, claims: [{name: gpu}]}}
    - groupName: neuron
      maxReplicas: 2
      template:
        spec:
          containers:
            - {<<: *ray, resources: {limits: {cpu: 2, memory: 8Gi, aws.amazon.com/neuroncore: 2}}}
    - groupName: tpu
      maxReplicas: 1
      numOfHosts: 2
      template:
        spec:
          containers:
            - {<<: *ray, resources: {limits: {cpu: 2, memory: 8Gi, google.com/tpu: 4}}}
