# Workers with a one-node Kafka of their own, on an image that you have loaded into the cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
components: [../components/kafka]
images:
  - name: rulestream
    newTag: 0.1.0
