package ctrlguard

import (
	"context"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/leakguard/go-leakguard/internal/contain"
)

// cacheWait is for WaitForCacheSync, which answers at once if every informer has listed.
const cacheWait = 200 * time.Millisecond

// A progress is how far a process has come with its start.
type progress struct {
	// waitingFor is empty once the pod is up.
	waitingFor string
	// An election starts more informers.
	elected bool
}

// A startup tells whether this pod can do its work yet. Its methods are called from one goroutine.
type startup struct {
	mgr    manager.Manager
	api    *cluster
	checks *contain.Func[struct{}]
	// podIsHidden is set once the API server has refused to show the pod.
	podIsHidden bool
}

func newStartup(mgr manager.Manager, api *cluster) *startup {
	s := &startup{mgr: mgr, api: api}
	s.checks = contain.NewFunc(s.runChecks)
	return s
}

func (s *startup) progress(ctx context.Context) (p progress) {
	select {
	case <-s.mgr.Elected():
		p.elected = true
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if !s.hasListed(ctx) {
		p.waitingFor = "the informers to list"
	} else if _, err := s.checks.Call(ctx); err != nil {
		p.waitingFor = "the readiness checks to pass"
	} else if s.podIsNotReady(ctx) {
		p.waitingFor = "the pod to be ready"
	}
	return p
}

func (s *startup) hasListed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, cacheWait)
	defer cancel()
	return s.mgr.GetCache().WaitForCacheSync(ctx)
}

// runChecks does what the kubelet's probe of the manager does, and needs no rights.
func (s *startup) runChecks(ctx context.Context) (struct{}, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/", http.NoBody)
	for _, check := range readinessChecks(s.mgr) {
		if err == nil {
			err = check(request)
		}
	}
	return struct{}{}, err
}

// podIsNotReady asks the kubelet's view, which covers other probes, containers and gates. It
// needs the right to get the pod, which is optional.
func (s *startup) podIsNotReady(ctx context.Context) bool {
	if s.podIsHidden {
		return false
	}
	var pod corev1.Pod
	if err := s.api.client.Get(ctx, client.ObjectKey{Namespace: s.api.pod.Namespace, Name: s.api.pod.Name}, &pod); err != nil {
		s.podIsHidden = apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
		return !s.podIsHidden
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}
