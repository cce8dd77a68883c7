//go:build e2e && linux

package outside

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A server is a released program that listens on loopback.
type server struct {
	*process
	url    string
	client *http.Client
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func startServer(t *testing.T, url, ready string, command ...string) server {
	// The certificate is one that the server has just made for itself.
	s := server{start(t, command), url, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}}
	s.await("the server", func() bool { _, err := s.request(http.MethodGet, ready, "", ""); return err == nil })
	return s
}

func (s server) request(method, path, contentType, body string) ([]byte, error) {
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	if strings.HasPrefix(s.url, "https") {
		request.Header.Set("Authorization", "Bearer admin")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}

func (s server) post(path, body string) error {
	_, err := s.request(http.MethodPost, path, "application/json", body)
	return err
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func startEtcd(t *testing.T, program string) server {
	client, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	return startServer(t, client, "/health", program, "--data-dir="+t.TempDir(), "--enable-pprof", "--unsafe-no-fsync",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
}

func startAPIServer(t *testing.T) server {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	encoded, err := x509.MarshalECPrivateKey(private)
	check(t, err)
	key, address := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}))), freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	return startServer(t, "https://"+address, "/api/v1/namespaces/default", "kube-apiserver", "--etcd-servers="+startEtcd(t, "etcd").url,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--secure-port="+port,
		"--cert-dir="+t.TempDir(), "--token-auth-file="+write(t, "admin,admin,1,system:masters\n"), "--disable-admission-plugins=ServiceAccount",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer=test")
}

// released has, for each program, how to start it and make it grow once, and what holds that growth.
var released = []struct {
	name, holder string
	// least is the share of the runs that must name it first.
	least float64
	start func(*testing.T) (_ server, grow func(n int) error)
}{
	// While its cache is small, a longer container on the way there may be named instead.
	{"kube-apiserver", `cacher\.(btreeStore\.tree|watchCache\.cache|storeSnapshotter\.snapshots)`, 0.9, func(t *testing.T) (server, func(int) error) {
		s := startAPIServer(t)
		return s, func(n int) error {
			return s.post("/api/v1/namespaces/default/configmaps", fmt.Sprintf(`{"metadata":{"name":"%s-%d"},"data":{"key":%q}}`, secret, n, strings.Repeat(secret, 8000)))
		}
	}},
	{"etcd", `mvcc\.treeIndex\.tree`, 0.9, func(t *testing.T) (server, func(int) error) {
		s := startEtcd(t, "etcd-debian13")
		return s, func(n int) error {
			var puts []string
			for i := range 100 {
				puts = append(puts, fmt.Sprintf(`{"requestPut":{"key":%q}}`, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "/%s/%d/%d", secret, n, i))))
			}
			return s.post("/v3/kv/txn", `{"success":[`+strings.Join(puts, ",")+"]}")
		}
	}},
	{"prometheus", `tsdb\.(stripeSeries\.(series|hashes)|seriesHashmap\.unique)`, 0.9, func(t *testing.T) (server, func(int) error) {
		var due, served atomic.Int64
		exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			var page bytes.Buffer
			for ; served.Load() < due.Load(); served.Add(1) {
				fmt.Fprintf(&page, "requests{user=\"%s%d\"} 1\n", secret, served.Load())
			}
			_, _ = page.WriteTo(w)
		}))
		t.Cleanup(exporter.Close)
		config := fmt.Sprintf(`{scrape_configs: [{job_name: app, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]}`, exporter.Listener.Addr())
		address := freeAddress(t)
		s := startServer(t, "http://"+address, "/-/ready", "prometheus-debian13", "--config.file="+write(t, config), "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address)
		s.await("a scrape", func() bool { due.Store(1); return served.Load() > 0 })
		return s, func(int) error { due.Add(100); return nil }
	}},
}

// TestReleased makes programs that nobody here built grow, while the command looks at them.
func TestReleased(t *testing.T) {
	onlyInFull(t)
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("LEAKGUARD_E2E_RUNS"), "10"))
	check(t, err)
	for _, program := range released {
		t.Run(program.name, func(t *testing.T) {
			command := leakguardCommand(t, "inspect")
			s, grow := program.start(t)
			named, step, first := 0, 0, regexp.MustCompile(`What grew.*\n.*  `+program.holder+` (holds|is the largest)`)
			for range runs {
				look, done := start(t, append(command, s.pid())), make(chan string)
				go func() { out, _ := look.finish(); done <- out }()
				var out string
				for waiting := true; waiting; step++ {
					select {
					case out = <-done:
						waiting = false
					case <-time.After(50 * time.Millisecond):
						check(t, grow(step))
					}
				}
				if first.MatchString(out) {
					named++
				}
				if t.Log("\n", out, &look.log); strings.Contains(out, secret) {
					t.Error("a key or a value is in the report")
				}
			}
			if t.Logf("named first in %d of %d runs", named, runs); named < int(program.least*float64(runs)) {
				t.Fail()
			}
			// A collection may come between the two.
			for try := 1; ; try++ {
				own, err := s.request(http.MethodGet, "/debug/pprof/heap", "", "")
				check(t, err)
				if got, want := inspect(t, s.process, "--for", "0").HeapProfileBytes, bytesInUse(t, own); got == want {
					break
				} else if try == 3 {
					t.Fatalf("the heap profile has %d bytes, and the program's own %d", got, want)
				}
			}
		})
	}
}

// TestTheRecipesAreAdmitted has a real API server judge them by the Pod Security levels. No container runs.
func TestTheRecipesAreAdmitted(t *testing.T) {
	onlyInFull(t)
	s := startAPIServer(t)
	recipe := func(name string) string {
		text, err := os.ReadFile("../../examples/outside/" + name)
		check(t, err)
		return string(text)
	}
	// What the profiles of kubectl debug put in an ephemeral container's securityContext, and --custom over the last.
	const restricted = `{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}}`
	ptrace := string(decode[map[string]json.RawMessage](t, recipe("ptrace.json"))["securityContext"])
	for _, level := range []string{"restricted", "baseline", "privileged"} {
		pods := "/api/v1/namespaces/" + level + "/pods"
		check(t, s.post("/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"pod-security.kubernetes.io/enforce":%[1]q}}}`, level)))
		for _, name := range []string{"parent.yaml", "sidecar.yaml"} {
			if _, err := s.request(http.MethodPost, pods+"?fieldValidation=Strict", "application/yaml", recipe(name)); err != nil {
				t.Errorf("%s refuses %s: %v", level, name, err)
			}
		}
		for name, security := range map[string]string{"restricted": restricted, "ptrace": ptrace} {
			_, err := s.request(http.MethodPatch, pods+"/parent/ephemeralcontainers?fieldValidation=Strict", "application/strategic-merge-patch+json",
				fmt.Sprintf(`{"spec":{"ephemeralContainers":[{"name":%q,"image":"leakguard","targetContainerName":"manager","securityContext":%s}]}}`, name, security))
			if admitted := name == "restricted" || level == "privileged"; (err == nil) != admitted || (err != nil && !strings.Contains(err.Error(), "PodSecurity")) {
				t.Errorf("%s, of the debugging container %s: %v", level, name, err)
			}
		}
	}
}
