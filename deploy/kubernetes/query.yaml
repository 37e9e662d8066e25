apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotsift-query
spec:
  # They share the shards of a spread index, and call each other at their pods' addresses.
  replicas: 3
  selector:
    matchLabels: {app: shotsift, service: query}
  template:
    metadata:
      labels: {app: shotsift, service: query}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set SHOTSIFT_* variables of its own for each Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: query
          image: shotsift
          args: [query]
          envFrom:
            - configMapRef: {name: shotsift}
            - secretRef: {name: shotsift}
          ports:
            - {name: http, containerPort: 8750}
            - {name: grpc, containerPort: 50051}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            # One core and 2Gi of these are for the second look. It uses a GPU if it is given one.
            requests: {cpu: "2", memory: 5Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
# So that a node's drain moves one replica's shards at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shotsift-query
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shotsift, service: query}
---
apiVersion: v1
kind: Service
metadata:
  name: shotsift-query
spec:
  selector: {app: shotsift, service: query}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 8750, targetPort: http}
