# yaml-language-server: $schema=../../docs/policy.schema.json
#
# The workers of Flyte's interruptible tasks run on GKE's spot nodes.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: flyte-spot
spec:
  match:
    owners: [RayJob]
    selector: {matchLabels: {interruptible: "true"}}
  defaults:
    groups:
      - select: {role: worker}
        exclude:
          # Losing one host of a slice loses the whole slice.
          - multiHost: true
          - resources: [google.com/tpu]
          # The author has already chosen the nodes.
          - nodeLabels:
              - cloud.google.com/gke-spot
              - cloud.google.com/gke-nodepool
              - cloud.google.com/compute-class
              - node.kubernetes.io/instance-type
        template:
          spec:
            nodeSelector: {cloud.google.com/gke-spot: "true"}
            tolerations:
              - {key: cloud.google.com/gke-spot, operator: Equal, value: "true", effect: NoSchedule}
