# A cluster to try limits on: up to five replicas of four hosts, each host with eight GPUs.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: pretrain
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.52.0
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: slices
      replicas: 1
      maxReplicas: 5
      numOfHosts: 4
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.52.0-gpu
              resources:
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "8"}
