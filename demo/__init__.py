"""`scripts/demo`: the same manifests with and without raypolicy, on a local control plane."""
