"""Where the API server keeps the mutating and the validating webhook configuration."""

from webhook.cluster import client
from webhook.documents.paths import Json

MUTATING = "admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
VALIDATING = "admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


async def find_validating(connection: client.Client, name: str) -> Json | None:
    """Return the validating configuration, or None if it is missing or we may not read it.

    A rollback to 0.1.0 removes both the configuration and the right to read it.
    """
    try:
        return await connection.find(client.path(VALIDATING, name=name))
    except client.ApiError as error:
        if error.status == 403:
            return None
        raise
