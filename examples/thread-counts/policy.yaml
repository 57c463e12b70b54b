# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Libraries size their thread pools by the node's cores, not by the pod's limit, and are then throttled.
# This tells them the Ray container's CPU count. OMP_NUM_THREADS is left out on purpose: Ray sets that one
# for each task from the task's own num_cpus, unless the pod has set it.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: thread-counts
spec:
  defaults:
    groups:
      - select: {resources: [cpu]}
        rayContainer:
          env:
            - name: POLARS_MAX_THREADS
              value: &cpus
                cel: >-
                  cel.bind(r, container.resources,
                    math.greatest(1, int(quantity(r.?limits.?cpu.or(r.?requests.?cpu).value()))))
            - {name: RAYON_NUM_THREADS, value: *cpus}
            - {name: NUMEXPR_MAX_THREADS, value: *cpus}
