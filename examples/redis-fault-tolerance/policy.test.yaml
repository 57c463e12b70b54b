- name: a service's cluster gets the namespace's Redis
  namespace: &team {name: ml, annotations: {example.com/redis: "redis.ml:6379"}}
  input:
    apiVersion: ray.io/v1
    kind: RayService
    metadata: {name: serve}
    spec:
      rayClusterConfig:
        headGroupSpec:
          template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
  expect:
    fields:
      spec.rayClusterConfig.gcsFaultToleranceOptions.redisAddress: "redis.ml:6379"
      spec.rayClusterConfig.gcsFaultToleranceOptions.redisPassword.valueFrom.secretKeyRef.name: redis

- name: the author's own Redis does not get our password
  namespace: *team
  input:
    apiVersion: ray.io/v1
    kind: RayService
    metadata: {name: serve}
    spec:
      rayClusterConfig:
        gcsFaultToleranceOptions: {redisAddress: "own:6379"}
        headGroupSpec:
          template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
  expect: {unchanged: true}

- name: a cluster for batch work is left alone
  namespace: *team
  input: ../cluster.yaml
  expect: {unchanged: true}
