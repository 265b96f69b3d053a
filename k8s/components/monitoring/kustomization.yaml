# For the Prometheus Operator, and a Grafana that loads dashboards from labelled ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [service-monitor.yaml, alerts.yaml]
configMapGenerator:
  - name: rulestream-dashboard
    files: [rulestream.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
