# yaml-language-server: $schema=../../docs/policy.schema.json
#
# TPU groups on GKE. A slice runs only if numOfHosts, the chips in each pod and the topology agree. Otherwise
# its pods wait for ever, or the job hangs at start. This refuses such a group at once, and says what to fix.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: tpu-slices
spec:
  description: A TPU slice needs all of its hosts.
  contact: ml-platform@example.com
  defaults:
    groups:
      - select: {resources: [google.com/tpu]}
        template:
          spec:
            tolerations: [{key: google.com/tpu, operator: Exists, effect: NoSchedule}]
      # Evicting one host ends the work of the whole slice.
      - select: {resources: [google.com/tpu], multiHost: true}
        template:
          metadata:
            annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
  require:
    rules:
      - name: hosts-fill-the-topology
        check: >-
          ray.workers.all(g, !('google.com/tpu' in g.resources)
            || !('cloud.google.com/gke-tpu-topology' in g.nodeSelector)
            || cel.bind(sides, g.nodeSelector['cloud.google.com/gke-tpu-topology'].split('x'),
                 double(g.hosts) * g.resources['google.com/tpu']
                   == double(sides[0]) * double(sides[?1].orValue('1')) * double(sides[?2].orValue('1'))))
        message: >-
          In each TPU group, numOfHosts times the google.com/tpu of one pod must equal the chips in its
          gke-tpu-topology. For example, 4x4 with 4 chips in a pod needs numOfHosts: 4.
