# The page and the scores, from any worker that is ready.
apiVersion: v1
kind: Service
metadata:
  name: liftstream
spec:
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Every worker by name, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: liftstream-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
