# The command runs beside an unchanged image, as the same user and group, and outlives the program's restarts.
# On a node with kernel.yama.ptrace_scope=1 it sees only what /proc shows; use parent.yaml there.
apiVersion: v1
kind: Pod
metadata:
  name: sidecar
spec:
  shareProcessNamespace: true
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: manager
      image: manager
      resources:
        limits: {memory: 512Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
    - name: leakguard
      image: leakguard
      args: [watch, --restart, --dir, /evidence, --listen, "127.0.0.1:8082"]
      resources:
        requests: {memory: 32Mi}
        limits: {memory: 128Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: evidence, mountPath: /evidence}
  volumes:
    - {name: evidence, emptyDir: {}}
