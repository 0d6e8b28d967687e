apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml

labels:
  - pairs:
      app.kubernetes.io/name: liftstream
    includeSelectors: true

images:
  - name: liftstream
    newName: liftstream # where you have pushed the image
    newTag: 0.1.0

# Its name ends in a hash of the file, so a change rolls the workers.
configMapGenerator:
  - name: liftstream
    files: [liftstream.toml]
