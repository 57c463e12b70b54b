ARG BASE=docker.io/library/python:3.14-slim

FROM ${BASE} AS build
WORKDIR /src
RUN command -v cc || (apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev)

COPY requirements.lock requirements-build.lock ./
RUN python -m venv --without-pip /opt/raypolicy
RUN python -m pip --python /opt/raypolicy/bin/python install --no-cache-dir --no-compile \
    --only-binary :all: --require-hashes --requirement requirements.lock

# The compiler reads the dependencies' types, so its environment starts as a copy of theirs.
RUN cp -a /opt/raypolicy compiler
RUN python -m pip --python compiler/bin/python install --no-cache-dir --no-compile \
    --only-binary :all: --require-hashes --requirement requirements-build.lock

COPY pyproject.toml README.md ./
COPY release/build_hook.py release/
COPY webhook webhook
ENV HATCH_BUILD_HOOK_ENABLE_MYPYC=1
RUN python -m pip --python compiler/bin/python wheel --no-cache-dir --no-build-isolation --no-deps .
RUN python -m pip --python /opt/raypolicy/bin/python install --no-cache-dir --no-compile --no-deps raypolicy-*.whl

# raypolicy uses only the Kubernetes client's transport and asyncio models, and five of CEL's extensions.
RUN cd /opt/raypolicy/lib/python*/site-packages \
    && rm -r kubernetes/client/api kubernetes/client/models/v*.py kubernetes/aio/client/api \
    && rm cel_expr_python/ext/ext_encoders.* cel_expr_python/ext/ext_proto.*
# The root is read-only in a pod, so Python could not keep the bytecode that it makes there.
RUN python -m compileall -q /opt/raypolicy/lib

FROM ${BASE}
COPY --from=build /opt/raypolicy /opt/raypolicy
# The user has no entry in /etc/passwd, and the Kubernetes client fails on import without a home.
ENV PATH=/opt/raypolicy/bin:$PATH PYTHONUNBUFFERED=1 HOME=/nonexistent
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["raypolicy"]
