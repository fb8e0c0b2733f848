apiVersion: v1
kind: Service
metadata:
  name: scorewatch
  labels: {app.kubernetes.io/name: scorewatch}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: scorewatch}
  ports:
    - {name: http, port: 10550, targetPort: http}
