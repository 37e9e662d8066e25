# Live channels, which the replicas share. A Secret, because addresses often hold tokens.
apiVersion: v1
kind: Secret
metadata:
  name: shotsift-channels
stringData:
  channels.toml: |
    # [[channels]]
    # name = "news"
    # source = "https://example.org/news/index.m3u8"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotsift-segmenter
spec:
  replicas: 2
  selector:
    matchLabels: {app: shotsift, service: segmenter}
  template:
    metadata:
      labels: {app: shotsift, service: segmenter}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set SHOTSIFT_* variables of its own for each Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: segmenter
          image: shotsift
          args: [segmenter, --channel-list, /channels/channels.toml]
          envFrom:
            - configMapRef: {name: shotsift}
            - secretRef: {name: shotsift}
          ports:
            - {name: http, containerPort: 8750}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "4", memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: channels, mountPath: /channels, readOnly: true}
      volumes:
        - name: channels
          secret: {secretName: shotsift-channels}
