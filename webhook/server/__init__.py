"""The two ports: admission over TLS, and probes and metrics in plain HTTP.

It never calls an API server itself. What it needs comes through `cluster_access.ClusterAccess`.
"""
