apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-manager
spec:
  template:
    spec:
      containers:
        - name: manager
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          volumeMounts:
            - {name: leakguard, mountPath: /var/run/leakguard}
      volumes:
        # On disk, as medium: Memory would count against the limit. Exceeding
        # sizeLimit evicts the pod, so it is twice the guard's cap on bundles.
        - name: leakguard
          emptyDir: {sizeLimit: 128Mi}
