apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  jobLabel: app.kubernetes.io/name # the alerts look for job="rulestream"
  selector:
    matchLabels: {app.kubernetes.io/name: rulestream}
  endpoints:
    - {port: metrics, path: /metrics, interval: 15s}
