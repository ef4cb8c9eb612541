# One run on the cluster of cluster.yaml. Set the image and the two URLs. A pod that is started again resumes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: platescreen-settings
data:
  settings.yaml: |
    scheduler: tls://platescreen-scheduler:8786
    cluster:
      tls: {ca: /tls/tls.crt, cert: /tls/tls.crt, key: /tls/tls.key}
      patience_minutes: 30
---
apiVersion: batch/v1
kind: Job
metadata:
  name: platescreen-run
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes:
        - {name: tls, secret: {secretName: platescreen-tls, defaultMode: 288}}
        - {name: settings, configMap: {name: platescreen-settings}}
      containers:
        - name: client
          image: platescreen:latest
          args: [platescreen, run, "s3://BUCKET/plates", -o, "s3://BUCKET/results", --config, /settings/settings.yaml]
          envFrom: [{secretRef: {name: platescreen-storage}}]
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: settings, mountPath: /settings, readOnly: true}
          resources: {limits: {cpu: "2", memory: 4Gi}}
