apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: liftstream
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # an outage of Kafka must not block a node's drain
  selector:
    matchLabels:
      app.kubernetes.io/name: liftstream
