# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Fluent Bit follows Ray's logs in every pod. Where the author already mounts a volume at /tmp/ray,
# the sidecar shares that one, whatever it is called.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: log-sidecar
spec:
  defaults:
    groups:
      - rayContainer:
          volumeMounts: [{name: ray-logs, mountPath: /tmp/ray}]
        template:
          spec:
            volumes: [{name: ray-logs, emptyDir: {}}]
            containers:
              - name: log-shipper
                image: fluent/fluent-bit:3.2.2
                args: [-i, tail, -p, "path=/tmp/ray/session_latest/logs/*", -o, stdout]
                volumeMounts:
                  - {name: "${volumeAt:/tmp/ray}", mountPath: /tmp/ray, readOnly: true}
                # A ResourceQuota can demand each of these, and the restricted Pod Security level the rest.
                resources:
                  requests: {cpu: 50m, memory: 64Mi}
                  limits: {cpu: 200m, memory: 128Mi}
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 1000  # The user in Ray's images, who owns the logs.
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
