{{/*
What ctrlguard.Run uses of its pod. Copy this file to a chart's templates, and include
each part in the Deployment. It reads these values, which have defaults:

  leakguard:
    sizeLimit: 128Mi          # of the volume; exceeding it evicts the pod
    lease: leakguard-restart  # as in ctrlguard.Options.Lease
*/}}

{{/* Takes the pod's other annotations. An emptyDir that this one does not list keeps cluster-autoscaler from removing the node. */}}
{{- define "leakguard.annotations" -}}
{{- $others := default dict . }}
{{- $key := "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" }}
{{- merge (dict $key (list "leakguard" (get $others $key) | compact | join ",")) $others | toYaml }}
{{- end }}

{{- define "leakguard.env" -}}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
- {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
{{- end }}

{{- define "leakguard.volumeMount" -}}
- {name: leakguard, mountPath: /var/run/leakguard}
{{- end }}

{{- define "leakguard.volume" -}}
- {name: leakguard, emptyDir: {sizeLimit: {{ (.Values.leakguard).sizeLimit | default "128Mi" | quote }}}}
{{- end }}

{{/* Takes a list of the chart's context and the name of the pod's ServiceAccount. */}}
{{- define "leakguard.rbac" -}}
{{- $chart := first . }}
{{- $account := last . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $account }}-leakguard, namespace: {{ $chart.Release.Namespace | quote }}}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ ($chart.Values.leakguard).lease | default "leakguard-restart" | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $account }}-leakguard, namespace: {{ $chart.Release.Namespace | quote }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}-leakguard}
subjects:
  - {kind: ServiceAccount, name: {{ $account | quote }}, namespace: {{ $chart.Release.Namespace | quote }}}
{{- end }}
