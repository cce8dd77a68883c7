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
