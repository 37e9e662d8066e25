# The Secret named shotsift adds SHOTSIFT_TOKEN, SHOTSIFT_REDIS and the bucket's AWS_* keys.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shotsift
data:
  # In full, as KEDA looks it up from its own namespace. The brokers must advertise full names too.
  SHOTSIFT_KAFKA: kafka.default.svc.cluster.local:9092
  SHOTSIFT_BUCKET: s3://shotsift/index
  SHOTSIFT_HOST: 0.0.0.0
  # Add the name under which you publish the page.
  SHOTSIFT_HOST_NAMES: shotsift-query
  SHOTSIFT_HTTP_PORT: "8750"
  # The zone of the times in files' names, if it is not UTC.
  SHOTSIFT_NAME_ZONE: ""
  # What a request through the API may name and erase. docs/operations.md has the rules.
  SHOTSIFT_ALLOW_FOLDERS: ""
  SHOTSIFT_ALLOW_HOSTS: ""
  SHOTSIFT_ALLOW_REMOVAL: "off"
