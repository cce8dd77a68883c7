package ctrlguard_test

import (
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/ctrlguard"
)

func ExampleRun() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// Add the controllers here.

	if err := ctrlguard.Run(ctrl.SetupSignalHandler(), mgr, ctrlguard.Options{Restart: true}); err != nil {
		log.Fatal(err)
	}
}

func ExampleOptions() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		NewCache: ctrlguard.CountObjects(cache.New),
	})
	if err != nil {
		log.Fatal(err)
	}
	err = ctrlguard.Run(ctrl.SetupSignalHandler(), mgr, ctrlguard.Options{
		Restart: true,
		Report:  "127.0.0.1:8082",
		Without: []ctrlguard.Part{ctrlguard.Events},
		Guard:   leakguard.Options{Limits: map[leakguard.Resource]float64{leakguard.FDs: 1000}},
	})
	if err != nil {
		log.Fatal(err)
	}
}
