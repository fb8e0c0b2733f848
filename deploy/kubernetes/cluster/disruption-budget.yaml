apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scorewatch
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: scorewatch}
