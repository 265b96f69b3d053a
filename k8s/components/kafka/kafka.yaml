apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: trial-kafka
spec:
  serviceName: trial-kafka
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector:
    matchLabels: {app.kubernetes.io/name: trial-kafka}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trial-kafka}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kafka
          image: apache/kafka:4.1.0
          envFrom:
            - configMapRef: {name: trial-kafka}
          env:
            - {name: KAFKA_LISTENERS, value: "PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093"}
            - {name: KAFKA_ADVERTISED_LISTENERS, value: "PLAINTEXT://trial-kafka:9092"}
            - {name: KAFKA_LISTENER_SECURITY_PROTOCOL_MAP, value: "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"}
          ports:
            - {name: kafka, containerPort: 9092}
          readinessProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext: # the image writes its configuration at start, so its root cannot be read-only
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: trial-kafka
spec:
  selector: {app.kubernetes.io/name: trial-kafka}
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trial-kafka
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: trial-kafka}
  ingress:
    - ports: [{port: 9092}]
      from: [{podSelector: {}}]
