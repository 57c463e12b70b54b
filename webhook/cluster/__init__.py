"""Everything that talks to the Kubernetes API server. Nothing here knows about HTTP serving.

Objects are plain dictionaries. The `kubernetes` package's typed APIs would drop unknown fields, and
`CoreV1Api` alone adds 18 MiB.
"""

from webhook.cluster import lean_imports

lean_imports.prepare()
