apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - settings.yaml
  - channels.yaml
  - segmenter.yaml
  - extractor.yaml
  - speech.yaml
  - screen-text.yaml
  - indexer.yaml
  - query.yaml
images:
  # Set newName to where you pushed the image.
  - {name: shotsift, newName: shotsift, newTag: 0.1.0}
replacements:
  - source: {kind: ConfigMap, name: shotsift, fieldPath: data.SHOTSIFT_KAFKA}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.bootstrapServers]
