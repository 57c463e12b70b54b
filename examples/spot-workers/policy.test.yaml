- name: workers run on spot nodes and the head does not
  namespace: {name: ml, labels: {capacity: spot}}
  input: ../cluster.yaml
  expect:
    fields:
      spec.headGroupSpec.template.spec.nodeSelector[karpenter.sh/capacity-type]: on-demand
      spec.workerGroupSpecs[cpu].template.spec.nodeSelector[karpenter.sh/capacity-type]: spot
      spec.workerGroupSpecs[cpu].labels[ray.io/market-type]: spot
      spec.workerGroupSpecs[cpu].template.spec.tolerations[spot].effect: NoSchedule
    absent:
      - spec.headGroupSpec.template.spec.tolerations

- name: a group that its author labelled on-demand stays so
  namespace: {name: ml, labels: {capacity: spot}}
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: steady
          labels: {ray.io/market-type: on-demand}
          template:
            spec:
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {cpu: 1}}}
  expect:
    fields:
      spec.workerGroupSpecs[steady].template.spec.nodeSelector[karpenter.sh/capacity-type]: on-demand

- name: other namespaces are left alone
  input: ../cluster.yaml
  expect:
    unchanged: true

- name: a slice never runs on spot nodes
  namespace: {name: ml, labels: {capacity: spot}}
  input: ../accelerators.yaml
  expect:
    fields:
      spec.workerGroupSpecs[mig].labels[ray.io/market-type]: spot
    absent:
      - spec.workerGroupSpecs[tpu].template.spec.nodeSelector
