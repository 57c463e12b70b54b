- name: each group goes to its own pool
  input: ../cluster.yaml
  expect:
    fields:
      spec.headGroupSpec.template.spec.nodeSelector: {node-pool: cpu}
      spec.workerGroupSpecs[cpu].template.spec.nodeSelector: {node-pool: cpu}
      spec.workerGroupSpecs[gpu].template.spec.nodeSelector: {node-pool: gpu}
      spec.workerGroupSpecs[gpu].template.spec.tolerations[nvidia.com/gpu].operator: Exists
    absent:
      - spec.workerGroupSpecs[cpu].template.spec.tolerations

- name: placed groups and TPU groups get no pool
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: gpu
          template:
            spec:
              nodeSelector: {node.kubernetes.io/instance-type: g5.xlarge}
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {nvidia.com/gpu: 1}}}
        - groupName: tpu
          template:
            spec:
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {google.com/tpu: 4}}}
  expect:
    absent:
      - spec.workerGroupSpecs[gpu].template.spec.nodeSelector.node-pool
      - spec.workerGroupSpecs[tpu].template.spec.nodeSelector

- name: no accelerator goes to the CPU pool
  input: ../accelerators.yaml
  expect:
    fields:
      spec.workerGroupSpecs[mig].template.spec.nodeSelector: {node-pool: gpu}
    absent:
      - spec.workerGroupSpecs[dra].template.spec.nodeSelector
      - spec.workerGroupSpecs[neuron].template.spec.nodeSelector
      - spec.workerGroupSpecs[tpu].template.spec.nodeSelector
