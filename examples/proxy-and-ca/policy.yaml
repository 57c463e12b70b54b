# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Ray's container reaches the internet through a proxy, and trusts the company's certificates.
# The ConfigMap ca-bundle must exist in each namespace, with the public roots as well as yours: trust-manager
# can keep it there. Add your pod and Service ranges to no_proxy, since Ray's nodes call each other by address.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: proxy-and-ca
spec:
  defaults:
    groups:
      - template:
          spec:
            volumes: [{name: ca-bundle, configMap: {name: ca-bundle}}]
        # Not "*": the autoscaler must go on trusting the API server's own CA, and reach it directly.
        rayContainer:
          volumeMounts: [{name: ca-bundle, mountPath: /etc/ca-bundle, readOnly: true}]
          env:
            - {name: HTTP_PROXY, value: &proxy "http://proxy.example.com:3128"}
            - {name: HTTPS_PROXY, value: *proxy}
            - {name: NO_PROXY, value: &direct "localhost,127.0.0.1,.svc,.cluster.local,10.0.0.0/8"}
            - {name: http_proxy, value: *proxy}
            - {name: https_proxy, value: *proxy}
            - {name: no_proxy, value: *direct}
            - {name: SSL_CERT_FILE, value: &bundle /etc/ca-bundle/ca-certificates.crt}
            - {name: REQUESTS_CA_BUNDLE, value: *bundle}
            - {name: PIP_CERT, value: *bundle}
