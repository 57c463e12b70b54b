"""The shipped install on the local control plane: replicas on its ServiceAccount's token, behind one port."""

import contextlib
import selectors
import socket
import socketserver
import threading

from testbed import processes, webhooks

SECRET = f"/api/v1/namespaces/{webhooks.NAMESPACE}/secrets/raypolicy-tls"
LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{webhooks.NAMESPACE}/leases/raypolicy"
REPORTS = f"{LEASE}-replicas"
LAST_GOOD = f"/api/v1/namespaces/{webhooks.NAMESPACE}/configmaps/raypolicy-last-good"
CONFIGURATION = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/00-raypolicy"


class Service(socketserver.ThreadingTCPServer):
    """Does kube-proxy's job: a new connection goes to the next endpoint, and an open one stays put."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", processes.free_port()), None)
        self.endpoints = []
        self._turn = 0

    def finish_request(self, caller, _):
        self._turn += 1
        endpoints = list(self.endpoints)
        with contextlib.suppress(OSError, ZeroDivisionError), selectors.DefaultSelector() as selector:
            port = endpoints[self._turn % len(endpoints)].port
            with socket.create_connection(("127.0.0.1", port)) as replica:
                for one, other in (caller, replica), (replica, caller):
                    one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    selector.register(one, selectors.EVENT_READ, other)
                while True:
                    for key, _ in selector.select():
                        if not (data := key.fileobj.recv(2**16)):
                            return
                        key.data.sendall(data)


class Install(contextlib.ExitStack):
    """Two replicas that start together. Leaving undoes everything that other tests could notice."""

    def __init__(self, plane, policies):
        super().__init__()
        self.plane, self.policies = plane, policies
        self.started = []
        self.logged_before_restart = {}

    def __enter__(self):
        try:
            self.service = self.enter_context(Service())
            threading.Thread(target=self.service.serve_forever, daemon=True).start()
            self.callback(self.service.shutdown)
            self.kubeconfig = webhooks.install(self.plane, self.service.server_address[1])
            self.callback(webhooks.unregister, self.plane)
            self._forget()
            self.callback(self._forget)
            self.add_replicas(2)
            webhooks.settle(self.plane)
        except BaseException:
            self.close()
            raise
        return self

    def _forget(self):
        for path in SECRET, LEASE, REPORTS, LAST_GOOD:
            self.plane.api.request("DELETE", path)

    @property
    def replicas(self):
        return self.service.endpoints

    def add_replicas(self, count):
        flags = "--cert-secret=raypolicy-tls", "--drain-seconds=2"
        for _ in range(count):
            env = {"POD_NAME": f"raypolicy-{len(self.started)}"}
            replica = webhooks.Webhook(self.plane, self.policies, *flags, kubeconfig=self.kubeconfig, env=env)
            replica.start()
            self.callback(replica.kill)
            self.started.append(replica)
        for replica in self.started[-count:]:
            replica.wait_until(replica.ready)
            self.replicas.append(replica)

    def restart_api_server(self):
        """Until it has read the roles again it forbids everything, which says nothing about ours."""
        self.logged_before_restart = {replica: len(replica.log()) for replica in self.started}
        self.plane.restart_api_server()

    def events(self, namespace, reason):
        return self.plane.api.get(f"/api/v1/namespaces/{namespace}/events?fieldSelector=reason={reason}")[
            "items"
        ]
