# Your deployment: name your image and your Kafka here, then `kubectl apply -k k8s`. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
# components:
#   - components/monitoring  # needs the Prometheus Operator
#   - components/backup
images:
  - name: rulestream
    newName: registry.example.com/rulestream
    newTag: 0.1.0
configMapGenerator:
  - name: rulestream
    behavior: merge
    literals: # any variable of docs/reference.md
      - RULESTREAM_BROKER=kafka.example.com:9092
