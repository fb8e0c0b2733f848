# The base's volume stays, as a cache: Kubernetes refuses any change to a StatefulSet's claims.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scorewatch
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: scorewatch
          envFrom:
            - secretRef: {name: scorewatch-s3}
