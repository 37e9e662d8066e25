apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotsift-screen-text
spec:
  selector:
    matchLabels: {app: shotsift, service: screen-text}
  template:
    metadata:
      labels: {app: shotsift, service: screen-text}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set SHOTSIFT_* variables of its own for each Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: screen-text
          image: shotsift
          args: [extractor, --extract, screen-text, --threads, "2"]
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
            requests: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
# Needs KEDA. It reads the lag from Kafka, so these names must match SHOTSIFT_NAMESPACE.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: shotsift-screen-text
spec:
  scaleTargetRef: {name: shotsift-screen-text}
  minReplicaCount: 1
  # No more than the topic has partitions.
  maxReplicaCount: 24
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: copied from settings.yaml
        consumerGroup: shotsift.screen-text
        topic: shotsift.screens
        lagThreshold: "20"
        offsetResetPolicy: earliest
