# The command starts the program. This needs no privilege, even under Yama. Both count against the container's limit.
apiVersion: v1
kind: Pod
metadata:
  name: parent
spec:
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: manager
      image: manager-with-leakguard # see the Dockerfile beside this
      command: [/leakguard, watch, --restart, --dir, /evidence, --listen, "127.0.0.1:8082", --, /manager]
      args: [--leader-elect]
      resources:
        limits: {memory: 512Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: evidence, mountPath: /evidence}
  volumes:
    - {name: evidence, emptyDir: {}}
