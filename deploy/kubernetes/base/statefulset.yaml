apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scorewatch
  labels: {app.kubernetes.io/name: scorewatch}
spec:
  serviceName: scorewatch
  replicas: 1 # 2 makes a pair, of which each reads everything
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: scorewatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scorewatch}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60 # for the last checkpoint
      securityContext:
        runAsNonRoot: true
        runAsUser: 10550
        runAsGroup: 10550
        fsGroup: 10550
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: scorewatch}
      containers:
        - name: scorewatch
          image: scorewatch
          ports:
            - {name: http, containerPort: 10550}
          startupProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/scorewatch, readOnly: true}
            - {name: state, mountPath: /var/lib/scorewatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: scorewatch}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
