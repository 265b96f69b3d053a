# A nightly backup onto a volume, which keeps one file for each day of the week. See docs/moving.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [backup.yaml]
