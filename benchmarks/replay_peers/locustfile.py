"""The chain of chain.yaml, for Locust's fast client."""

import uuid

from locust import FastHttpUser, task


class Buyer(FastHttpUser):
    insecure = True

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
