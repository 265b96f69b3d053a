# One Kafka node, with no replicas, login or encryption. It is for trials only.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [kafka.yaml]
configMapGenerator:
  - name: trial-kafka
    envs: [kafka.env]
  - name: rulestream
    behavior: merge
    literals:
      - RULESTREAM_BROKER=trial-kafka:9092
      - RULESTREAM_REPLICATION_FACTOR=1
