# What ctrlguard.Run uses of its pod, for a project in kubebuilder's layout. Copy this
# directory to config/leakguard, and add to config/default/kustomization.yaml:
#
#   components:
#   - ../leakguard
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - path: manager_patch.yaml
    target:
      kind: Deployment
      name: controller-manager
# An emptyDir keeps cluster-autoscaler from removing the node, unless this annotation
# lists it. A patch would overwrite the volumes that the project has listed itself.
replacements:
  - source:
      kind: Deployment
      name: controller-manager
      fieldPath: spec.template.spec.volumes.[name=leakguard].name
    targets:
      - select: {kind: Deployment, name: controller-manager}
        fieldPaths:
          - spec.template.metadata.annotations.[cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes]
        options: {create: true, delimiter: ",", index: -1}
