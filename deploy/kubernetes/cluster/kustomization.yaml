# Three agents that share the work, with their state in S3. First create the Secret `scorewatch-s3`: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, disruption-budget.yaml]
configMapGenerator:
  - name: scorewatch
    behavior: replace
    files: [scorewatch.yaml]
patches:
  - path: statefulset.yaml
