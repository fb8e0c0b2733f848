apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scorewatch
spec:
  replicas: 3
  volumeClaimTemplates: null # local state is only a cache
  template:
    spec:
      containers:
        - name: scorewatch
          envFrom:
            - secretRef: {name: scorewatch-s3}
      volumes:
        - {name: state, emptyDir: {sizeLimit: 20Gi}}
