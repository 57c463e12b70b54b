# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Refuses a Ray that is no longer supported, and warns of the next one to go. The version is the tag of a
# rayproject/ image, or else the cluster's rayVersion.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: minimum-ray-version
spec:
  description: Before Ray 2.49 the autoscaler can count a dead node as active.
  contact: ml-platform@example.com
  require:
    rayVersion: ">=2.49"
  warn:
    rayVersion: ">=2.52"
