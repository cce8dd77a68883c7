apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leakguard
  namespace: system
rules:
  # Events on the pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Taking turns to restart. RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [leakguard-restart]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leakguard
  namespace: system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: leakguard
subjects:
  - kind: ServiceAccount
    name: controller-manager
    namespace: system
