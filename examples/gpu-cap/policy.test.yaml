- name: four GPUs pass
  input: ../cluster.yaml
  expect: {unchanged: true, warnings: []}

- name: every host of every replica counts
  input: ../slices.yaml
  expect:
    denied: nvidia.com/gpu can reach 160

- name: a team has its own cap
  namespace: {name: llm, annotations: {example.com/max-gpus: "160"}}
  input: ../slices.yaml
  expect: {unchanged: true}

- name: the exception holds until it expires
  namespace: vision
  now: "2027-02-28T23:59:59Z"
  input: ../slices.yaml
  expect: {unchanged: true}

- name: and then no new cluster gets past the cap
  namespace: vision
  now: "2027-03-01T00:00:00Z"
  input: ../slices.yaml
  expect:
    denied: the limit is 16

- name: a GPU on the head is refused
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template:
          spec:
            containers: [{name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {nvidia.com/gpu: 1}}}]
  expect:
    denied: The head of train must not hold a GPU

- name: MIG slices count as their share of a GPU
  namespace: {name: small, annotations: {example.com/max-gpus: "0"}}
  input: ../accelerators.yaml
  expect:
    denied: With its MIG slices

- name: a claimed device does not get past the cap
  input: ../accelerators.yaml
  expect:
    denied: claimed through DRA
