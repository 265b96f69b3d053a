apiVersion: v1
kind: Service
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  selector: {app.kubernetes.io/name: rulestream}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: rulestream-workers
  labels: {app.kubernetes.io/name: rulestream}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a worker that is catching up has metrics too
  selector: {app.kubernetes.io/name: rulestream}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
