"""The caller's half of Estimation-to-Decisions: a client, estimators, the loop and its logs."""

from gapweight.client.connection import AsyncClient, Client
from gapweight.client.exchange import Retries, ServiceError

__all__ = ["AsyncClient", "Client", "Retries", "ServiceError"]
