apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rulestream}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rulestream}
        - namespaceSelector:
            matchLabels: {rulestream-client: "true"}
    - ports: [{port: 9464}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - ports: [{port: 8080}] # a request goes to its visitor's owner
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rulestream}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 9092, endPort: 9098}] # Kafka's usual ports; add `to` once you know where it is
