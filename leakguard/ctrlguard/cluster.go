package ctrlguard

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// requestTimeout bounds one exchange with the API server.
const requestTimeout = 10 * time.Second

// A cluster is the API server, and this process's pod in it.
type cluster struct {
	client client.Client
	log    *slog.Logger

	// discovered is closed once pod is set. The pod has no name if it was not found.
	discovered chan struct{}
	pod        corev1.ObjectReference
}

// newCluster makes no request. Its client has no cache, and needs nothing of the manager's scheme.
// It shares the manager's connection, and so still works when a leak has taken every descriptor.
func newCluster(mgr manager.Manager, log *slog.Logger) (*cluster, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Event"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Pod"), meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), meta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), meta.RESTScopeRoot)
	direct, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: scheme.Scheme, Mapper: mapper})
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	return &cluster{client: direct, log: log, discovered: make(chan struct{})}, nil
}

// discover finds the pod, and says at once what is missing, so that it can be added before an incident.
func (c *cluster) discover(ctx context.Context, needs []*permission) {
	c.pod = findPod(ctx, c.client, namespaceFile)
	close(c.discovered)
	switch {
	case ctx.Err() != nil:
		return
	case c.pod.Name == "":
		c.log.Warn("running without Events and turns, as this process's pod was not found", "add", variablesYAML)
		return
	case c.pod.UID == "":
		c.log.Warn("kubectl describe will not show the guard's Events, as the pod's UID was not found", "add", variablesYAML)
	}
	for _, p := range needs {
		p.review(ctx, c)
	}
}

// awaitPod returns the pod, which has no name if it was not found.
func (c *cluster) awaitPod(ctx context.Context) (corev1.ObjectReference, error) {
	select {
	case <-c.discovered:
		return c.pod, nil
	case <-ctx.Done():
		return corev1.ObjectReference{}, fmt.Errorf("find the pod: %w", ctx.Err())
	}
}
