apiVersion: v1
kind: ServiceAccount
metadata: {name: controller-manager}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller-manager}
spec:
  selector:
    matchLabels: {control-plane: controller-manager}
  template:
    metadata:
      labels: {control-plane: controller-manager}
      annotations:
        {{- include "leakguard.annotations" .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: controller-manager
      containers:
        - name: manager
          image: controller:latest
          env:
            {{- include "leakguard.env" . | nindent 12 }}
          volumeMounts:
            {{- include "leakguard.volumeMount" . | nindent 12 }}
      volumes:
        {{- include "leakguard.volume" . | nindent 8 }}
---
{{ include "leakguard.rbac" (list . "controller-manager") }}
