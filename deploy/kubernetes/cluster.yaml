# A scheduler, CPU workers and GPU workers, for the Dask Kubernetes operator. Every connection uses TLS.
# docs/clusters.md says how to make the two secrets. Set each `image` to where you pushed deploy/Dockerfile.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: platescreen
spec:
  scheduler:
    spec:
      securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes: &keys [{name: tls, secret: {secretName: platescreen-tls, defaultMode: 288}}]  # 0440
      containers:
        - name: scheduler
          image: platescreen:latest
          args: [dask, scheduler, --protocol=tls, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:0",
                 --tls-ca-file=/tls/tls.crt, --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
          ports: [{name: tcp-comm, containerPort: 8786, protocol: TCP}]
          volumeMounts: &mounted [{name: tls, mountPath: /tls, readOnly: true}]
          resources: {limits: {cpu: "1", memory: 2Gi}}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: platescreen, dask.org/component: scheduler}
      ports: [{name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}]
  worker:
    replicas: 8
    spec:
      securityContext: *user
      volumes: *keys
      containers:
        - name: worker
          image: platescreen:latest
          args: [dask, worker, "tls://platescreen-scheduler:8786", "--name=$(DASK_WORKER_NAME)", --resources=CPU=1,
                 --nthreads=1, --memory-limit=0, --no-dashboard, "--dashboard-address=127.0.0.1:0",
                 --tls-ca-file=/tls/tls.crt, --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
          env: [{name: DASK_WORKER_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          envFrom: [{secretRef: {name: platescreen-storage}}]
          volumeMounts: *mounted
          resources: {limits: {cpu: "1", memory: 2Gi}}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: platescreen-gpu
spec:
  cluster: platescreen
  worker:
    replicas: 1
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes: [{name: tls, secret: {secretName: platescreen-tls, defaultMode: 288}}]
      containers:
        - name: worker
          image: platescreen:latest
          args: [dask, worker, "tls://platescreen-scheduler:8786", "--name=$(DASK_WORKER_NAME)", --resources=GPU=1,
                 --nthreads=2, --memory-limit=0, --no-dashboard, "--dashboard-address=127.0.0.1:0",
                 --tls-ca-file=/tls/tls.crt, --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
          env: [{name: DASK_WORKER_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          envFrom: [{secretRef: {name: platescreen-storage}}]
          volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]
          resources: {limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}
