package ctrlguard

import (
	"cmp"
	"context"
	"os"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

	variablesYAML = `env: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, ` +
		`{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, ` +
		`{name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]`
)

// findPod returns this process's pod, or one without a name. It tries the Downward
// API's variables, then the API server, and last the host name, which is the node's under hostNetwork.
func findPod(ctx context.Context, c client.Writer, namespaceFile string) corev1.ObjectReference {
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	name, namespace, uid := variable("POD_NAME"), variable("POD_NAMESPACE"), variable("POD_UID")
	if name == "" || namespace == "" || uid == "" {
		user := whoAmI(ctx, c)
		extra := func(key string) string { return cmp.Or(user.Extra["authentication.kubernetes.io/"+key]...) }
		if name = cmp.Or(name, extra("pod-name")); name == extra("pod-name") {
			uid = cmp.Or(uid, extra("pod-uid"))
		}
		if account, ok := strings.CutPrefix(user.Username, "system:serviceaccount:"); ok && namespace == "" {
			namespace, _, _ = strings.Cut(account, ":")
		}
	}
	if namespace == "" {
		text, _ := os.ReadFile(namespaceFile) // there is none outside a pod
		namespace = strings.TrimSpace(string(text))
	}
	if name == "" {
		host, _ := os.Hostname()
		name, _, _ = strings.Cut(strings.ToLower(host), ".") // setHostnameAsFQDN adds a domain
	}
	if name == "" || namespace == "" {
		return corev1.ObjectReference{}
	}
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name, UID: types.UID(uid)}
}

// whoAmI returns the user that the API server takes this process for, or a zero one.
// Anyone may ask, and a pod's token names its pod.
func whoAmI(ctx context.Context, c client.Writer) authenticationv1.UserInfo {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var review authenticationv1.SelfSubjectReview
	if err := c.Create(ctx, &review); err != nil {
		return authenticationv1.UserInfo{}
	}
	return review.Status.UserInfo
}
