# A StatefulSet, so that a restarted worker finds its identity and its cache on its own volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: liftstream
spec:
  replicas: 2
  serviceName: liftstream-workers
  podManagementPolicy: Parallel # one worker's long restore must not hold up the next one's start
  minReadySeconds: 10
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60 # on SIGTERM a worker commits and leaves its group
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: liftstream
      containers:
        - name: worker
          image: liftstream
          args: [run, /etc/liftstream/liftstream.toml]
          env:
            - name: LIFTSTREAM_TOKEN
              valueFrom:
                secretKeyRef:
                  name: liftstream
                  key: token
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          # Fails for a stuck loop only, since a restart mends neither an outage nor a restore.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # goes on scoring until the Service has stopped sending requests
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/liftstream, readOnly: true}
            - {name: state, mountPath: /var/lib/liftstream}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: liftstream
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
