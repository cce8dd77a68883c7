package restart

import (
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// refillShare of the growth in informers' stores leaves a restart too little to free. It is
// more than foreignShare, so that a leak is not passed over for a cluster that grows faster.
const refillShare = 0.75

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

// refilledStore returns the informer's store that grew the most, if such stores hold nearly all the growth.
// They must also have nearly all of the holders' rate, since a leak may have begun after the cluster grew.
func refilledStore(suspects []model.Suspect) (largest model.Suspect, ok bool) {
	var stored, total, otherShare float64
	for _, s := range suspects {
		switch {
		case s.Weak && s.Holder == nil: // a holder is weak only for being one of several
		case s.Holder != nil && s.Holder.Informer:
			stored, total = stored+s.Growth, total+s.Growth
			if s.Growth > largest.Growth {
				largest = s
			}
		case s.Unit == model.Bytes:
			total += s.Growth
			if s.Holder != nil {
				otherShare += s.Share
			}
		case s.Function != "" && stored == 0:
			return model.Suspect{}, false // goroutines or descriptors, ranked above any store
		}
	}
	return largest, stored > 0 && stored >= refillShare*total && otherShare <= 1-refillShare
}
