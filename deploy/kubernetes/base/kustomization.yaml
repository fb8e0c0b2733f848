# One agent with its state on a volume:  kubectl apply -k deploy/kubernetes/base
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml]
configMapGenerator:
  - name: scorewatch
    files: [scorewatch.yaml]
images:
  - {name: scorewatch, newName: scorewatch, newTag: 0.1.0} # where you pushed the image
