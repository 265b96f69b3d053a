apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workers.yaml, services.yaml, network-policy.yaml]
configMapGenerator: # its name carries a hash, so a changed setting restarts the workers one by one
  - name: rulestream
    envs: [settings.env]
