package restart

import (
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// refillShare of the growth in informers' stores leaves a restart too little to free. It is
// more than foreignShare, so that a leak is not passed over for a cluster that grows faster.
const refillShare = 0.75

// leastStored is lower, since a share is an estimate and what it leaves may be no growth at all.
const leastStored = 0.4

// refuseRefill refuses a restart for growth that the next process would fetch again from the cluster.
func refuseRefill(n candidate) refusal {
	if n.index != model.HeapIndex && (n.index != model.MemoryIndex || n.Snapshot.States[model.OffheapIndex].Verdict == model.Leak) {
		return refusal{}
	}
	suspects := n.Suspects[n.state().Resource].Suspects
	if len(suspects) == 0 {
		suspects = n.Suspects[model.Heap].Suspects
	}
	store, ok := refilledStore(suspects)
	if !ok {
		return refusal{}
	}
	return refusal{"refill", human.Text(store.What) + ", and a restart would only fetch them again; " +
		"delete the objects that are done with, narrow the watch with a selector, or raise the limit"}
}

// refilledStore returns the informer's store that explains the most, if such stores
// explain much of the growth, and nearly all that any suspect does.
func refilledStore(suspects []model.Suspect) (largest model.Suspect, ok bool) {
	var stored, other float64
	for _, s := range suspects {
		switch {
		case s.Holder != nil && s.Holder.Informer:
			if stored += s.Share; s.Share > largest.Share {
				largest = s
			}
		case s.Unit == model.Bytes || s.Function != "": // a mere count of cached objects is the stores' growth again
			other += s.Share
		}
	}
	return largest, stored >= leastStored && stored >= refillShare*(stored+other)
}
