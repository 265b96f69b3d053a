apiVersion: batch/v1
kind: CronJob
metadata:
  name: rulestream-backup
  labels: {app.kubernetes.io/name: rulestream-backup}
spec:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels: {app.kubernetes.io/name: rulestream-backup} # not the workers', or the Service would call it
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: rulestream
              command: [sh, -c]
              args: # Kubernetes reads $$ as one $
                - >-
                  rm -f "$$FOLDER"/.*.part &&
                  exec rulestream backup --broker "$$RULESTREAM_BROKER" "$$FOLDER/$$(date -u +%a).backup"
              envFrom:
                - configMapRef: {name: rulestream}
                - secretRef: {name: rulestream-kafka, optional: true}
              env:
                - {name: FOLDER, value: /backups}
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {cpu: "2", memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                - {name: tmp, mountPath: /tmp}
                - {name: kafka-tls, mountPath: /run/kafka-tls, readOnly: true}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: rulestream-backups}
            - name: tmp # for a copy of the changelogs
              emptyDir: {sizeLimit: 10Gi}
            - name: kafka-tls
              secret: {secretName: rulestream-kafka-tls, optional: true}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rulestream-backups
  labels: {app.kubernetes.io/name: rulestream-backup}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rulestream-backup
  labels: {app.kubernetes.io/name: rulestream-backup}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rulestream-backup}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 9092, endPort: 9098}] # Kafka's usual ports
