apiVersion: apps/v1
kind: Deployment
metadata:
  name: widget-controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: widget-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: widget-controller
      annotations:
        # Without it, the emptyDir keeps the node from being scaled down.
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: leakguard
    spec:
      serviceAccountName: widget-controller
      # The manager takes up to 30 s to stop; Events and telemetry are flushed after that.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: widget-controller:dev
          args:
            - -leak=none
            - -health-address=:8081
            - -metrics-address=:8080
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            # Who this is to an OpenTelemetry receiver. Prometheus makes the label "instance" of the ID.
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: service.name=widget-controller,service.instance.id=$(POD_NAMESPACE).$(POD_NAME),k8s.namespace.name=$(POD_NAMESPACE),k8s.pod.name=$(POD_NAME)
            # About 90% of the limit. Without it, the kill comes at a live heap of half the limit.
            - name: GOMEMLIMIT
              value: 230MiB
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            # On the container, where the guard can always see it.
            limits: {memory: 256Mi}
          # The guard is part of readiness only: a failed liveness probe would
          # restart the container without waiting for its turn.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          # Often enough to notice within the guard's drain of 5 s.
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            failureThreshold: 1
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: leakguard, mountPath: /var/run/leakguard}
      volumes:
        # On disk, as medium: Memory would count against the limit. Exceeding
        # sizeLimit evicts the pod, so it is twice the guard's cap on bundles.
        - name: leakguard
          emptyDir: {sizeLimit: 128Mi}
