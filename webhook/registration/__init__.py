"""Works out when the API server must call us: the hooks of the registration, and the CEL in their conditions.

Everything here is a pure function. `cluster/registrar.py` writes the result to the cluster.
"""
