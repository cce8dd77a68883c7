apiVersion: v1
kind: ServiceAccount
metadata:
  name: widget-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: widget-controller
rules:
  # The controller's work.
  - apiGroups: [demo.example.com]
    resources: [widgets]
    verbs: [list, watch]
  - apiGroups: [demo.example.com]
    resources: [widgets/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
  # Leader election, and taking turns to restart. RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [widget-controller-leader, widget-controller-restart]
    verbs: [get, update]
  # Leader election, and the Events on the pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: widget-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widget-controller
subjects:
  - kind: ServiceAccount
    name: widget-controller
