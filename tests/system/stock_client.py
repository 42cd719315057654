"""The stock Qpid Proton client for Python, as the tests use it."""

import contextlib

from harness import PATIENCE_SECONDS
from proton import SSLDomain
from proton.reactor import Container
from proton.utils import BlockingConnection

PASSWORD = "correct horse 电池"


def account(bench, password=PASSWORD, **rights):
    """An entry for `users`."""
    return {"password_hash": bench.cli("passwd", input=f"{password}\n").stdout.strip(), **rights}


@contextlib.contextmanager
def connect(node, user="app", password=PASSWORD, ca=None, container_id=None, **options):
    """Over TLS if the CA's certificate is given."""
    url = f"amqps://localhost:{node.port('amqps')}" if ca else f"amqp://127.0.0.1:{node.port('amqp')}"
    if ca:
        options["ssl_domain"] = SSLDomain(SSLDomain.MODE_CLIENT)
        options["ssl_domain"].set_trusted_ca_db(str(ca))
        options["ssl_domain"].set_peer_authentication(SSLDomain.VERIFY_PEER_NAME)
    if container_id:
        options["container"] = Container()
        options["container"].container_id = container_id
    connection = BlockingConnection(
        url, timeout=PATIENCE_SECONDS, user=user, password=password, allow_insecure_mechs=True, **options
    )
    try:
        yield connection
    finally:
        connection.close()
