//go:build e2e

// Package e2e runs replicas of the example controller, as real processes,
// against a real API server. The tests play the kubelet and the Job controller.
package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// patience bounds every wait. It is reached only when a test fails.
	patience = 8 * time.Minute
	// pollPeriod is the pause between two looks at a condition.
	pollPeriod = 100 * time.Millisecond

	appName      = "widget-controller"
	leaderLease  = appName + "-leader"
	restartLease = appName + "-restart"
)

// What all tests share. Each has a namespace of its own.
var (
	binary      string
	adminConfig *rest.Config
	admin       client.WithWatch
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores. The command line still wins.
	_ = flag.Set("test.parallel", "6")
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) (err error) {
	log.SetLogger(logr.Discard())
	apiServer, apiServerErr := findTool("kube-apiserver")
	etcd, etcdErr := findTool("etcd")
	if err := errors.Join(apiServerErr, etcdErr, widgetv1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", appName)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary = filepath.Join(dir, appName)
	if out, err := exec.Command("go", "build", "-o", binary, "..").CombinedOutput(); err != nil {
		return fmt.Errorf("build the controller: %w\n%s", err, out)
	}

	env := &envtest.Environment{
		UseExistingCluster:       new(false), // whatever the environment says
		ControlPlane:             envtest.ControlPlane{APIServer: &envtest.APIServer{Path: apiServer}, Etcd: &envtest.Etcd{Path: etcd}},
		CRDInstallOptions:        envtest.CRDInstallOptions{Paths: []string{"../manifests/crd.yaml"}, ErrorIfPathMissing: true, MaxTime: patience},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	env.ControlPlane.APIServer.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		// As on OpenShift, which asks the most of a Role.
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	// Large objects that come and go would fill etcd with their history.
	env.ControlPlane.APIServer.Configure().Set("etcd-compaction-interval", "1m")
	env.ControlPlane.Etcd.Configure().Set("quota-backend-bytes", fmt.Sprint(8<<30))
	if adminConfig, err = env.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()
	if admin, err = client.NewWithWatch(adminConfig, client.Options{}); err != nil {
		return err
	}
	m.Run()
	return nil
}

func findTool(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; run make e2e", err)
	}
	return path, nil
}

// full reports whether to run every variant of a test.
func full() bool { return os.Getenv("LEAKGUARD_E2E_FULL") == "1" }

// A deployment is the shipped manifests, applied to a new namespace.
type deployment struct {
	t          *testing.T
	binary     string
	namespace  string
	client     client.Client // the administrator's, in that namespace
	template   corev1.PodTemplateSpec
	kubeconfig string // with the rights of the template's ServiceAccount
}

func deploy(t *testing.T) *deployment {
	t.Helper()
	d := newDeployment(t)
	for _, path := range []string{"../manifests/rbac.yaml", "../manifests/deployment.yaml"} {
		text, err := os.ReadFile(path)
		must(t, err)
		d.apply(text)
	}
	d.adopt(appName)
	return d
}

// newDeployment makes the namespace.
func newDeployment(t *testing.T) *deployment {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "test-",
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	must(t, admin.Create(t.Context(), namespace))
	return &deployment{t: t, binary: binary, namespace: namespace.Name, client: client.NewNamespacedClient(admin, namespace.Name)}
}

// adopt takes the pods' template, and their rights, from a Deployment that has been applied.
func (d *deployment) adopt(name string) {
	d.t.Helper()
	var applied appsv1.Deployment
	must(d.t, d.client.Get(d.t.Context(), client.ObjectKey{Name: name}, &applied))
	d.template = applied.Spec.Template
	d.writeKubeconfig()
}

func (d *deployment) apply(text []byte) {
	d.t.Helper()
	for documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		must(d.t, err)
		var object unstructured.Unstructured
		must(d.t, yaml.Unmarshal(document, &object))
		must(d.t, d.client.Create(d.t.Context(), &object, client.FieldValidation(metav1.FieldValidationStrict)))
	}
}

func (d *deployment) writeKubeconfig() {
	d.t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: d.template.Spec.ServiceAccountName}}
	var token authenticationv1.TokenRequest
	must(d.t, d.client.SubResource("token").Create(d.t.Context(), account, &token))

	d.kubeconfig = filepath.Join(d.t.TempDir(), "kubeconfig")
	must(d.t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: adminConfig.Host, CertificateAuthorityData: adminConfig.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, d.kubeconfig))
}

// lease returns a Lease's spec, which is empty if there is no such Lease.
func (d *deployment) lease(name string) coordinationv1.LeaseSpec {
	d.t.Helper()
	var lease coordinationv1.Lease
	must(d.t, client.IgnoreNotFound(d.client.Get(d.t.Context(), client.ObjectKey{Name: name}, &lease)))
	return lease.Spec
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(pollPeriod) {
		if time.Since(start) > patience {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}
