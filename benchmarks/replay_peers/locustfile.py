"""The chain of chain.yaml, for Locust's fast client."""

import uuid

import gevent.ssl
from locust import FastHttpUser, task


class Buyer(FastHttpUser):
    insecure = True

    @staticmethod
    def ssl_context_factory(cafile=None):
        """By default each user loads every public root certificate, which takes seconds."""
        context = gevent.ssl.SSLContext(gevent.ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, gevent.ssl.CERT_NONE
        return context

    @task
    def checkout(self):
        self.client.cookiejar.clear()
        login = self.client.post("/login", json={"username": "ann", "password": "benchmark"})
        bearer = {"Authorization": f"Bearer {login.json()['token']}"}
        order = self.client.post(
            "/orders",
            json={"sku": "lamp", "quantity": 1},
            headers={**bearer, "Idempotency-Key": str(uuid.uuid4())},
        )
        self.client.get(f"/orders/{order.json()['id']}", headers=bearer, name="receipt")
