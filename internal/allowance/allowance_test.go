package allowance

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func TestWhatIsGranted(t *testing.T) {
	calm := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 40 * mib, Peak: 78 * mib, HeapWeight: 2}
	racing := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 40 * mib, Peak: 78 * mib, Growth: 60 * mib, HeapWeight: 2}
	quiet := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 75 * mib, Peak: 78 * mib, HeapWeight: 1, Quiet: true}
	small := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 10 * mib, Peak: 20 * mib, HeapWeight: 2}
	profile, leak := Price{Heap: 2 * mib, Essential: true}, Conditions{Rising: true, Leak: true}
	for name, c := range map[string]struct {
		outlook    Outlook
		conditions Conditions
		price      Price
		granted    bool
	}{
		"no limit":                          {Outlook{}, Conditions{}, Price{Heap: 1 << 40}, true},
		"within the share":                  {calm, Conditions{}, Price{Heap: 3 * mib}, true},
		"the heap counts twice":             {calm, Conditions{}, Price{Heap: 6 * mib}, false},
		"other memory counts once":          {calm, Conditions{}, Price{Other: 6 * mib}, true},
		"the worst fits the room":           {calm, Conditions{}, Price{Heap: mib, WorstHeap: 24 * mib}, true},
		"the worst does not":                {calm, leak, Price{Heap: mib, WorstHeap: 26 * mib}, false},
		"a leak is worth more":              {calm, leak, Price{Heap: 12 * mib}, true},
		"but not on a quiet host":           {quiet, leak, Price{Heap: 12 * mib}, false},
		"far from the limit":                {small, Conditions{Rising: true}, Price{Heap: 20 * mib}, true},
		"the same, with nothing to explain": {small, Conditions{}, Price{Heap: 20 * mib}, false},
		"racing":                            {racing, Conditions{}, Price{Heap: 1 << 10}, false},
		"the heap profile while racing":     {racing, Conditions{}, profile, true},
		"the heap profile of a spike":       {Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 100 * mib, Peak: 190 * mib, HeapWeight: 2}, Conditions{}, profile, true},
		"one that would tip a healthy host": {Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 100 * mib, Peak: 125 * mib, HeapWeight: 2}, Conditions{}, profile, false},
		"the same, between collections":     {Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 100 * mib, Peak: 125 * mib, HeapWeight: 2, BeforeCollection: 20 * mib}, Conditions{}, profile, true},
		"one with no memory free":           {Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 125 * mib, Peak: 190 * mib, HeapWeight: 2}, leak, profile, false},
		"work that takes nothing":           {Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 130 * mib, Peak: 190 * mib}, Conditions{}, Price{}, true},
		"one above a budget":                {Outlook{Limit: 128 * mib, Used: 150 * mib, Peak: 190 * mib}, leak, profile, true},
	} {
		a := New(func() Outlook { return c.outlook })
		a.Update(c.conditions)
		if err := a.Check(c.price); (err == nil) != c.granted || (err != nil && !errors.Is(err, ErrNoRoom)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWorkCountsUntilTwoCollectionsAfterItsEnd(t *testing.T) {
	o, price := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Peak: 78 * mib}, Price{Heap: 6 * mib}
	a := New(func() Outlook { return o })
	done, err := a.Ask(price)
	if err != nil {
		t.Fatal(err)
	}
	if o.Collections += 5; a.Check(price) == nil {
		t.Error("work that is running does not count")
	}
	done()
	done()
	for collections, granted := range []bool{false, false, true} {
		if err := a.Check(price); (err == nil) != granted {
			t.Errorf("%d collections later: %v", collections, err)
		}
		o.Collections++
	}
	if a.Check(Price{Heap: 11 * mib}) == nil {
		t.Error("ending the work twice gave its memory back twice")
	}
}

// The guard here works whenever it may, in pieces of 50 ms.
func TestProcessorTimeInTheWorstMinute(t *testing.T) {
	const piece = 50 * time.Millisecond
	for name, c := range map[string]struct {
		load        float64
		starved     bool
		least, most time.Duration
	}{
		"one busy core":    {1, false, 500 * time.Millisecond, 1200 * time.Millisecond},
		"eight busy cores": {8, false, 4 * time.Second, 9600 * time.Millisecond},
		"throttled":        {0.2, true, 100 * time.Millisecond, 360 * time.Millisecond},
		"idle":             {0, false, 5 * time.Second, 8 * time.Second},
	} {
		var b processorBudget
		var used, spent time.Duration
		for began, now := time.Unix(0, 0), time.Unix(0, 0); now.Sub(began) < time.Minute; now = now.Add(2 * piece) {
			used += time.Duration(c.load * float64(2*piece))
			if b.rest(b.earn(now, used, c.starved), 1) == 0 {
				b.debt, b.spent, used, spent = b.debt+piece, b.spent+piece, used+piece, spent+piece
			}
		}
		if spent < c.least || spent > c.most {
			t.Errorf("%s: %v spent, want %v to %v", name, spent, c.least, c.most)
		}
	}
}

func TestGarbageAddsUpOnlyInAHostThatDoesNotReachItsGoal(t *testing.T) {
	for _, reaches := range []bool{false, true} {
		a := New(func() Outlook { return Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Peak: 78 * mib, ReachesGoal: reaches} })
		var err error
		for range 20 {
			err = a.Do(Price{Heap: mib}, func() error { return nil })
		}
		if (err == nil) != reaches {
			t.Errorf("reaches its goal %t: %v", reaches, err)
		}
	}
}

func TestEssentialWorkOnAFullHostWaitsForTheCollectionToEnd(t *testing.T) {
	for collection, granted := range map[time.Duration]bool{300 * time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			a := New(func() Outlook {
				o := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 110 * mib, Peak: 130 * mib, HeapWeight: 2}
				if time.Since(began) >= collection {
					o.BeforeCollection = 30 * mib
				}
				return o
			})
			if _, err := a.Ask(Price{Heap: 2 * mib, Essential: true}); (err == nil) != granted || time.Since(began) != min(collection, collectionWait) {
				t.Errorf("with a collection of %v: %v after %v", collection, err, time.Since(began))
			}
		})
	}
}
