# A Dask cluster for `replaykit replay --cluster tcp://replaykit-scheduler:8786`, run from a Job or a
# CI pod. Build the image with replaykit and its cluster extra. This is a starting point: the project's
# tests use a cluster on loopback, and not Kubernetes.
#
# Workers have a CPU request and no CPU limit, since throttling makes the generator late. Keep them off
# the target's nodes, and restrict the scheduler's and workers' ports with a NetworkPolicy.
apiVersion: v1
kind: Service
metadata: {name: replaykit-scheduler}
spec:
  selector: {app: replaykit-scheduler}
  ports: [{port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: replaykit-scheduler}
spec:
  selector: {matchLabels: {app: replaykit-scheduler}}
  template:
    metadata: {labels: {app: replaykit-scheduler}}
    spec:
      containers:
        - name: scheduler
          image: registry.example/replaykit
          command: [dask, scheduler, --no-dashboard]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: replaykit-workers}
spec:
  replicas: 8
  selector: {matchLabels: {app: replaykit-workers}}
  template:
    metadata: {labels: {app: replaykit-workers}}
    spec:
      containers:
        - name: worker
          image: registry.example/replaykit
          command: [dask, worker, "tcp://replaykit-scheduler:8786", --nthreads=1, --no-dashboard]
          env: [{name: REPLAYKIT_REGION, value: eu-west}]
          resources: {requests: {cpu: "1", memory: 1Gi}}
