package allowance

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func TestWhatIsGranted(t *testing.T) {
	calm := Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 40 * mib, Peak: 78 * mib, HeapWeight: 2, PerCollection: 35 * mib}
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
		"garbage, short of the goal":        {calm, Conditions{}, Price{Garbage: 30 * mib}, false},
		"garbage while a leak stands":       {calm, leak, Price{Garbage: 500 * mib}, true},
		"garbage on a quiet host":           {quiet, leak, Price{Garbage: 30 * mib}, false},
		"just under a learned limit":        {Outlook{Limit: 64 * mib, KillLevel: 64 * mib, Used: 62 * mib, Peak: 90 * mib}, leak, profile, false},
		"the last look":                     {Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Used: 118 * mib, Peak: 126 * mib, HeapWeight: 2}, leak, Price{Heap: mib, Other: 3 * mib, Essential: true}, true},
		"a budget just under the limit":     {Outlook{Limit: 126 * mib, KernelLimit: 128 * mib, Used: 126 * mib, Peak: 190 * mib}, leak, profile, false},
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

func TestGarbageAddsUpOnlyInAHostThatDoesNotReachItsGoal(t *testing.T) {
	for _, reaches := range []bool{false, true} {
		a := New(func() Outlook {
			return Outlook{Limit: 128 * mib, KernelLimit: 128 * mib, Peak: 78 * mib, ReachesGoal: reaches}
		})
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

func TestEssentialWorkWaitsForOtherWorkToEnd(t *testing.T) {
	for lasts, granted := range map[time.Duration]bool{300 * time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			a := New(func() Outlook {
				return Outlook{Limit: 64 * mib, KernelLimit: 64 * mib, Used: 56 * mib, Peak: 59 * mib, HeapWeight: 2}
			})
			a.Update(Conditions{Rising: true, Leak: true})
			done, err := a.Ask(Price{Other: 3 * mib, Essential: true})
			if err != nil {
				t.Fatal(err)
			}
			defer time.AfterFunc(lasts, done).Stop()
			if _, err := a.Ask(Price{Heap: 2 * mib, Essential: true}); (err == nil) != granted {
				t.Errorf("beside work that lasts %v: %v", lasts, err)
			}
		})
	}
}

func TestARefusalsFiguresAddUp(t *testing.T) {
	a := New(func() Outlook { return Outlook{Limit: 128 * mib, Used: 30 * mib, Peak: 48 * mib} })
	if _, err := a.Ask(Price{Other: 10 * mib}); err != nil {
		t.Fatal(err)
	}
	const want = "not enough memory: it needs about 3 MiB, and of the 80 MiB that will be left the guard may take 12 MiB, " +
		"of which its other work has 10 MiB; the process is heading for 48 MiB of 128 MiB"
	if err := a.Check(Price{Other: 3 * mib}); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
