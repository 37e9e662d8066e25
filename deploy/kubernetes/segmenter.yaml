# Cuts the files on the claim named media, then ends. Run again, it sends only what is new.
apiVersion: batch/v1
kind: Job
metadata:
  name: shotsift-files
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {app: shotsift, service: files}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Kubernetes would otherwise set SHOTSIFT_* variables of its own for each Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: segmenter
          image: shotsift
          args: [segmenter, /media]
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
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: media, mountPath: /media, readOnly: true}
      volumes:
        - name: media
          persistentVolumeClaim: {claimName: media, readOnly: true}
