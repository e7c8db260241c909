import http from "k6/http";
import { check } from "k6";

export const options = { insecureSkipTLSVerify: true };
const json = { "Content-Type": "application/json" };

export default function () {
  const base = __ENV.TARGET;
  const credentials = JSON.stringify({ username: "ann", password: "benchmark" });
  const login = http.post(`${base}/login`, credentials, { headers: json });
  check(login, { "logged in": (reply) => reply.status === 200 });
  const bearer = { Authorization: `Bearer ${login.json("token")}` };
  const order = http.post(`${base}/orders`, JSON.stringify({ sku: "lamp", quantity: 1 }), {
    headers: { ...json, ...bearer, "Idempotency-Key": crypto.randomUUID() },
  });
  check(order, { ordered: (reply) => reply.status === 201 });
  // One name for all ids, as k6 advises, so that it keeps one time series and not thousands.
  const receipt = http.get(`${base}/orders/${order.json("id")}`, {
    headers: bearer,
    tags: { name: "receipt" },
  });
  check(receipt, { "got the receipt": (reply) => reply.status === 200 });
}
