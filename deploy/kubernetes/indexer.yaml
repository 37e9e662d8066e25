apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotsift-indexer
spec:
  replicas: 2
  selector:
    matchLabels: {app: shotsift, service: indexer}
  template:
    metadata:
      labels: {app: shotsift, service: indexer}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set SHOTSIFT_* variables of its own for each Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: indexer
          image: shotsift
          args: [indexer]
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
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
