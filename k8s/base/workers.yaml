apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  replicas: 2
  serviceName: rulestream-workers
  podManagementPolicy: Parallel # each worker that joins alone costs a rebalance; updates still go one by one
  minReadySeconds: 30 # gives the standby copies time to catch up before the next worker stops
  # A volume holds only a copy of what Kafka has, and one left behind would keep forgotten users.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels: {app.kubernetes.io/name: rulestream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rulestream}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set RULESTREAM_PORT to the Service's URL
      terminationGracePeriodSeconds: 45 # the preStop pause, then the last checkpoint and leaving the group
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rulestream}
      containers:
        - name: worker
          image: rulestream
          args: [worker]
          envFrom:
            - configMapRef: {name: rulestream}
            - secretRef: {name: rulestream-api}
            - secretRef: {name: rulestream-kafka, optional: true}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: RULESTREAM_ADVERTISED_URL
              value: http://$(POD_IP):8080
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9464}
          # Loading the tables takes as long as they are large, so only readiness waits for it.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # A rebalance makes every worker unready at once, yet they go on answering. So this is slow to fail.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 24
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending requests here
          resources: # see "Sizing" in docs/deploying.md
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: kafka-tls, mountPath: /run/kafka-tls, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        - name: kafka-tls
          secret: {secretName: rulestream-kafka-tls, optional: true}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rulestream}
