//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

// wantScaleDown applies cluster-autoscaler's rule for local storage, and wants the annotation to keep some others.
func (d *deployment) wantScaleDown(others ...string) {
	d.t.Helper()
	names := others
	for _, v := range d.template.Spec.Volumes {
		if v.EmptyDir != nil {
			names = append(names, v.Name)
		}
	}
	listed := strings.Split(d.template.Annotations[safeToEvict], ",")
	if len(names) == len(others) || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(listed, name) }) {
		d.t.Errorf("the annotation lists %q, want an emptyDir and %q", listed, names)
	}
}

// guardsRules returns those of the one Role, which must be bound to the pod's account.
func (d *deployment) guardsRules() []rbacv1.PolicyRule {
	d.t.Helper()
	var roles rbacv1.RoleList
	var bindings rbacv1.RoleBindingList
	must(d.t, d.client.List(d.t.Context(), &roles))
	must(d.t, d.client.List(d.t.Context(), &bindings))
	account := []rbacv1.Subject{{Kind: "ServiceAccount", Name: d.template.Spec.ServiceAccountName, Namespace: d.namespace}}
	if len(roles.Items) != 1 || len(bindings.Items) != 1 || bindings.Items[0].RoleRef.Name != roles.Items[0].Name || !slices.Equal(bindings.Items[0].Subjects, account) {
		d.t.Fatalf("the roles %v are bound by %v", roles.Items, bindings.Items)
	}
	return roles.Items[0].Rules
}

// deployChart renders the project's chart with the shipped templates and some values, and applies it.
func deployChart(t *testing.T, values string) *deployment {
	t.Helper()
	helm, err := findTool("helm")
	must(t, err)
	d, chart := newDeployment(t), t.TempDir()
	must(t, os.CopyFS(chart, os.DirFS(project+"/dist/chart")))
	must(t, os.CopyFS(chart+"/templates", os.DirFS("../../../leakguard/ctrlguard/helm")))

	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), helm, "template", "shop", chart, "--namespace", d.namespace, "--values", "-")
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + t.TempDir()}, strings.NewReader(values), &stderr
	manifests, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	d.apply(manifests)
	d.adopt("controller-manager")
	return d
}

func TestTheManifestsLetTheNodeBeScaledDown(t *testing.T) {
	t.Parallel()
	deploy(t).wantScaleDown()
	deployProject(t, func(config string) {
		addComponent(t, config)
		replaceIn(t, config+"/manager/manager.yaml", "    metadata:\n", "    metadata:\n      annotations: {"+safeToEvict+": 'tmp,certs'}\n")
	}).wantScaleDown("tmp", "certs")
}

func TestTheChartDoesWhatTheComponentDoes(t *testing.T) {
	t.Parallel()
	component, chart := deployProject(t, func(config string) { addComponent(t, config) }), deployChart(t, "{}")
	component.wantScaleDown()
	chart.wantScaleDown()
	type additions struct {
		Env     []corev1.EnvVar
		Mounts  []corev1.VolumeMount
		Volumes []corev1.Volume
		Rules   []rbacv1.PolicyRule
	}
	of := func(d *deployment) additions {
		pod := d.template.Spec
		return additions{pod.Containers[0].Env, pod.Containers[0].VolumeMounts, pod.Volumes, d.guardsRules()}
	}
	if got, want := of(chart), of(component); !reflect.DeepEqual(got, want) {
		t.Errorf("the chart gives\n%+v\nand the component\n%+v", got, want)
	}

	chart = deployChart(t, "{leakguard: {sizeLimit: 1Gi, lease: turns}, podAnnotations: {team: shop, "+safeToEvict+": tmp}}")
	chart.wantScaleDown("tmp")
	if got := of(chart); got.Volumes[0].EmptyDir.SizeLimit.String() != "1Gi" || got.Rules[2].ResourceNames[0] != "turns" || chart.template.Annotations["team"] != "shop" {
		t.Errorf("with values it gives %+v, and the annotations %v", got, chart.template.Annotations)
	}
}

func TestTheManualHasTheChartsLines(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/kubernetes.md")
	must(t, err)
	chart, err := os.ReadFile(project + "/dist/chart/templates/manager.yaml")
	must(t, err)
	includes := regexp.MustCompile(`\{\{.*\}\}`)
	if got, want := includes.FindAllString(string(manual), -1), includes.FindAllString(string(chart), -1); !slices.Equal(got[1:], want) { // the first is go list's
		t.Errorf("the manual has %q, want %q", got, want)
	}
}

// The filter on the metrics server asks the API server whether the reader may get the request's path.
func TestTheManualsRuleOpensTheReport(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/kubernetes.md")
	must(t, err)
	var rule rbacv1.PolicyRule
	must(t, yaml.UnmarshalStrict(regexp.MustCompile(`\{nonResourceURLs:.*\}`).Find(manual), &rule))

	name := metav1.ObjectMeta{Name: newDeployment(t).namespace}
	role := &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}}}
	must(t, admin.Create(t.Context(), role))
	must(t, admin.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name.Name}},
	}))
	mayGet := func(path string) bool {
		review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: name.Name, NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: path, Verb: "get"},
		}}
		must(t, admin.Create(t.Context(), &review))
		return review.Status.Allowed
	}
	waitFor(t, "the metrics to be open", func() bool { return mayGet("/metrics") })
	if mayGet("/debug/leakguard") {
		t.Error("the report needs no rule of its own")
	}
	role.Rules = append(role.Rules, rule)
	must(t, admin.Update(t.Context(), role))
	waitFor(t, "the report to be open", func() bool { return mayGet("/debug/leakguard") })
}
