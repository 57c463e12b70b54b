- name: each Ray container gets the proxy and the bundle, and the autoscaler neither
  input: ../cluster.yaml
  expect:
    fields:
      spec.headGroupSpec.template.spec.containers[ray].env[HTTPS_PROXY].value: http://proxy.example.com:3128
      spec.workerGroupSpecs[gpu].template.spec.containers[ray].volumeMounts[/etc/ca-bundle].name: ca-bundle
      spec.workerGroupSpecs[gpu].template.spec.volumes[ca-bundle].configMap.name: ca-bundle
    absent:
      - spec.autoscalerOptions
