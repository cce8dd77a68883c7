package ctrlguard

import (
	"encoding/json"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// queueAnnotation holds a Lease's queue, as JSON.
const queueAnnotation = "leakguard/restart-deadlines"

// A queue has the pods that foresee a restart, each with its deadline. It tells a
// replica whether any other needs it to leave early.
type queue map[string]time.Time

// readQueue leaves out the deadlines that have passed. A damaged queue is empty.
func readQueue(lease *coordinationv1.Lease) queue {
	var q queue
	if err := json.Unmarshal([]byte(lease.Annotations[queueAnnotation]), &q); err != nil || q == nil {
		return queue{}
	}
	maps.DeleteFunc(q, func(_ string, deadline time.Time) bool { return time.Until(deadline) < 0 })
	return q
}

func (q queue) write(lease *coordinationv1.Lease) {
	delete(lease.Annotations, queueAnnotation)
	if text, err := json.Marshal(q); err == nil && len(q) > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, queueAnnotation, string(text))
	}
}

// join adds a pod, and reports whether that changed the queue. A forecast
// wobbles, so a deadline is replaced only when it has moved by a fair part.
func (q queue) join(pod string, deadline time.Time) (changed bool) {
	if known, ok := q[pod]; ok && known.Sub(deadline).Abs() < time.Until(deadline)/4 {
		return false
	}
	q[pod] = deadline.UTC()
	return true
}

// first returns the pod with the earliest deadline.
func (q queue) first() (first string) {
	for pod, deadline := range q {
		if first == "" || deadline.Before(q[first]) || (deadline.Equal(q[first]) && pod < first) {
			first = pod
		}
	}
	return first
}
