package ctrlguard

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestFindPod(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	account := authenticationv1.UserInfo{Username: "system:serviceaccount:ops:manager"}
	bound := account
	bound.Extra = map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/pod-name": {"p"}, "authentication.kubernetes.io/pod-uid": {"7"}}
	for name, tc := range map[string]struct {
		env        [3]string
		user       authenticationv1.UserInfo
		file, want string
	}{
		"variables":             {env: [3]string{"a", "ns", "1"}, user: bound, want: "ns/a/1"},
		"a pod's token":         {user: bound, want: "ops/p/7"},
		"only the UID missing":  {env: [3]string{"p", "ops", ""}, user: bound, want: "ops/p/7"},
		"another pod's token":   {env: [3]string{"a", "", ""}, user: bound, want: "ops/a/"},
		"an account's token":    {user: account, want: "ops/" + host + "/"},
		"an older API server":   {file: "mounted\n", want: "mounted/" + host + "/"},
		"a developer's machine": {user: authenticationv1.UserInfo{Username: "admin"}, want: "//"},
	} {
		t.Run(name, func(t *testing.T) {
			for i, name := range []string{"POD_NAME", "POD_NAMESPACE", "POD_UID"} {
				t.Setenv(name, tc.env[i])
			}
			file := filepath.Join(t.TempDir(), "namespace")
			if tc.file != "" {
				must(t, os.WriteFile(file, []byte(tc.file), 0o600))
			}
			pod := findPod(t.Context(), fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
				Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
					object.(*authenticationv1.SelfSubjectReview).Status.UserInfo = tc.user
					return nil
				},
			}).Build(), file)
			if got := fmt.Sprint(pod.Namespace, "/", pod.Name, "/", pod.UID); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestTheYAMLToAddIsValid(t *testing.T) {
	var pod corev1.PodTemplateSpec
	var container corev1.Container
	var events, leases rbacv1.Role
	must(t, yaml.UnmarshalStrict([]byte(volumeYAML), &pod))
	must(t, yaml.UnmarshalStrict([]byte(variablesYAML), &container))
	must(t, yaml.UnmarshalStrict([]byte(newPodEvents(nil).permission.yaml()), &events))
	must(t, yaml.UnmarshalStrict([]byte(newTurns(nil, defaultLease, 1, nil).permission.yaml()), &leases))
	if len(pod.Spec.Volumes) != 1 || len(container.Env) != 3 || len(events.Rules) != 1 || len(leases.Rules) != 2 {
		t.Errorf("got %+v, %+v, %+v and %+v", pod, container, events, leases)
	} else if listed := pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"]; listed != pod.Spec.Volumes[0].Name {
		t.Errorf("the volumes that are safe to evict are %q", listed)
	}
}
