// Package ctrlguard runs a controller-runtime manager under a guard. In main, in
// the place of mgr.Start:
//
//	err := ctrlguard.Run(ctrl.SetupSignalHandler(), mgr, ctrlguard.Options{Restart: true})
//
// The guard starts before the caches sync. It logs through the manager's logger,
// exports to its metrics registry, finds what holds a growing heap, puts Events on
// the pod, and relearns when the replica is elected. With [Options.Restart] it
// leaves before a leak reaches its limit: replicas take turns, readiness goes off,
// the manager stops, and Run returns the cause.
//
// The directory kustomize is a component that gives a kubebuilder project the volume,
// variables and RBAC for all of this, and the directory helm has the same for a chart.
// None of them is required: one that is missing costs only the [Part] that needs it,
// and a log line gives the YAML to add.
//
// [Events] and [Turns] find the pod from POD_NAME, POD_NAMESPACE and POD_UID. Without
// those they ask the API server whose token this is, and then take the host name.
//
// This is a module of its own, so that the guard's other users get no Kubernetes
// libraries. It works with controller-runtime v0.19 and later.
package ctrlguard
