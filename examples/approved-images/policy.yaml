# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Every image of a cluster, and of a job's submitter, comes from an approved place and has a fixed tag.
# A team may also use its own folder of the registry.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: approved-images
spec:
  description: Only scanned images with a fixed version may run.
  contact: ml-platform@example.com
  require:
    images:
      from: ["rayproject/*", "registry.example.com/shared/*", "registry.example.com/${namespace}/*"]
      notTags: [latest, "latest-*", "nightly*"]
